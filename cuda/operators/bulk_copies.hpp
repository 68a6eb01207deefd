// Hopper's copy engine, which fills shared memory while the thread that asked goes on.
#pragma once

#include <optional>

#include "cuda/driver.hpp"
#include "cuda/operators/handover.hpp"

namespace gsttorch::cuda {

template <class Kernel>
bool runs_on_hopper(Kernel kernel) {
  cudaFuncAttributes built{};
  check(cudaFuncGetAttributes(&built, kernel), "loading a kernel");
  return built.ptxVersion == kHopper && built.binaryVersion == kHopper;
}

// Describes pictures as a matrix with a row for each pixel, to be copied in boxes of 16, 32 or 64 channels, swizzled
// across that width. Past its edges it holds zeros. Nothing if the pixels are not evenly spaced.
inline std::optional<CUtensorMap> map_pixels(const Images& images, unsigned box_channels, unsigned box_pixels) {
  if (images.row_stride != images.width * images.pixel_stride || images.pixel_stride < images.channels ||
      images.image_stride != images.height * images.row_stride || images.pixel_stride % kChannelGroup != 0) {
    return std::nullopt;
  }
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const std::array size{static_cast<cuuint64_t>(images.channels),
                        static_cast<cuuint64_t>(images.count) * images.height * images.width};
  const cuuint64_t pitch = images.pixel_stride * sizeof(HalfBits);
  const std::array box{box_channels, box_pixels};
  const std::array steps{1U, 1U};
  const std::array swizzles{CU_TENSOR_MAP_SWIZZLE_32B, CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_SWIZZLE_128B};
  CUtensorMap map{};
  check_driver(encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, size.size(), images.data.get(), size.data(), &pitch,
                      box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzles.at(box_channels / 32),
                      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
               "describing a layer's input");
  return map;
}

// Not in the PTX that later GPUs compile. On some of them these instructions become calls, whose mere presence has the
// driver set gigabytes aside for stacks.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)

inline constexpr bool kHasBulkCopies = true;

// The copy engine and Hopper's products do not see what threads wrote to shared memory until this.
__device__ inline void show_to_engines() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The round then also lasts until copies of so many bytes have ended.
__device__ inline void arrive_and_announce(Barrier& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)), "r"(bytes)
               : "memory");
}

__device__ inline void copy_run(unsigned to, const void* from, int bytes, Barrier& barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(shared_address(&barrier))
               : "memory");
}

// The map must be among the kernel's constant arguments.
__device__ inline void copy_box(unsigned to, const CUtensorMap& map, int channel, int pixel, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
          to),
      "l"(&map), "r"(channel), "r"(pixel), "r"(shared_address(&barrier))
      : "memory");
}

#else

inline constexpr bool kHasBulkCopies = false;

// So that callers compile. They never get here.
__device__ inline void show_to_engines() {}
__device__ inline void arrive_and_announce(Barrier& /*barrier*/, int /*bytes*/) {}
__device__ inline void copy_run(unsigned /*to*/, const void* /*from*/, int /*bytes*/, Barrier& /*barrier*/) {}
__device__ inline void copy_box(unsigned /*to*/, const CUtensorMap& /*map*/, int /*channel*/, int /*pixel*/,
                                Barrier& /*barrier*/) {}

#endif

}  // namespace gsttorch::cuda
