// Wrappers for Hopper's Tensor Memory Accelerator (TMA), which copies from global to shared memory asynchronously.
#pragma once

#include <optional>

#include "cuda/driver.hpp"
#include "cuda/operators/async_copy.hpp"

namespace gsttorch::cuda {

template <class Kernel>
bool runs_on_hopper(Kernel kernel) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  return attributes.ptxVersion == kHopper && attributes.binaryVersion == kHopper;
}

// Builds a 2D tensor map with a row for each pixel. A box is 16, 32 or 64 channels wide, and is swizzled across that
// width. Reads out of bounds give zeros. Returns nothing if the pixels are not evenly spaced in memory.
inline std::optional<CUtensorMap> make_tensor_map(const Images& images, unsigned box_channels, unsigned box_pixels) {
  if (images.row_stride != images.width * images.pixel_stride || images.pixel_stride < images.channels ||
      images.image_stride != images.height * images.row_stride || images.pixel_stride % kChannelGroup != 0) {
    return std::nullopt;
  }
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const std::array size{static_cast<cuuint64_t>(images.channels),
                        static_cast<cuuint64_t>(images.count) * images.height * images.width};
  const cuuint64_t pitch = images.pixel_stride * sizeof(HalfBits);
  const std::array box{box_channels, box_pixels};
  const std::array element_strides{1U, 1U};
  const std::array swizzles{CU_TENSOR_MAP_SWIZZLE_32B, CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_SWIZZLE_128B};
  CUtensorMap map{};
  check_driver(encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, size.size(), images.data.get(), size.data(), &pitch,
                      box.data(), element_strides.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzles.at(box_channels / 32),
                      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
               "describing a layer's input");
  return map;
}

// TMA is compiled for sm_90a only, and left out of the PTX that later GPUs compile at load time. On some of those GPUs
// the instructions become function calls, and any call makes the driver reserve gigabytes for stacks.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)

inline constexpr bool kHasTma = true;

// Makes ordinary writes to shared memory visible to the async proxy, which TMA and wgmma use.
__device__ inline void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Arrives, and keeps the barrier's phase open until TMA has delivered `bytes` more bytes.
__device__ inline void arrive_expect_tx(MBarrier& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)), "r"(bytes)
               : "memory");
}

__device__ inline void tma_load_1d(unsigned to, const void* from, int bytes, MBarrier& barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(shared_address(&barrier))
               : "memory");
}

// The tensor map must be a __grid_constant__ kernel argument.
__device__ inline void tma_load_2d(unsigned to, const CUtensorMap& map, int channel, int pixel, MBarrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
          to),
      "l"(&map), "r"(channel), "r"(pixel), "r"(shared_address(&barrier))
      : "memory");
}

#else

inline constexpr bool kHasTma = false;

// These stubs let callers compile for other GPUs, where kHasTma keeps them from being called.
__device__ inline void fence_async_proxy() {}
__device__ inline void arrive_expect_tx(MBarrier& /*barrier*/, int /*bytes*/) {}
__device__ inline void tma_load_1d(unsigned /*to*/, const void* /*from*/, int /*bytes*/, MBarrier& /*barrier*/) {}
__device__ inline void tma_load_2d(unsigned /*to*/, const CUtensorMap& /*map*/, int /*channel*/, int /*pixel*/,
                                   MBarrier& /*barrier*/) {}

#endif

}  // namespace gsttorch::cuda
