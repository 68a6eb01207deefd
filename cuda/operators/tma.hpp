// Wrappers for Hopper's Tensor Memory Accelerator (TMA), which copies from global to shared memory asynchronously.
#pragma once

#include <cstdlib>
#include <limits>
#include <optional>

#include "cuda/driver.hpp"
#include "cuda/operators/async_copy.hpp"
#include "cuda/operators/convolution.hpp"

namespace gsttorch::cuda {

inline constexpr int kWidestBox = 64;  // In channels, which then fill the widest swizzle pattern.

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

// Builds a tensor map in im2col mode. A box holds one filter tap of 64 channels, for consecutive output pixels. Returns
// nothing if the padding is beyond what TMA can describe.
inline std::optional<CUtensorMap> make_im2col_map(const Layer& layer, unsigned box_pixels) {
  const Images& in = layer.input;
  const auto& [y, x] = layer.window;
  // The first and the last place of the window's first tap, from the first and the last pixel.
  const std::array lower{-x.padding, -y.padding};
  const std::array upper{x.source(layer.output.width - 1, 0) - (in.width - 1),
                         y.source(layer.output.height - 1, 0) - (in.height - 1)};
  for (const int corner : {lower[0], lower[1], upper[0], upper[1], x.extent(), y.extent()}) {
    if (std::abs(corner) > std::numeric_limits<std::int8_t>::max()) return std::nullopt;
  }
  const std::array<cuuint64_t, 4> size{static_cast<cuuint64_t>(in.channels), static_cast<cuuint64_t>(in.width),
                                       static_cast<cuuint64_t>(in.height), static_cast<cuuint64_t>(in.count)};
  // An axis of one element may have any stride.
  const auto pitch = [](int stride, int length) { return (length > 1 ? stride : kChannelGroup) * sizeof(HalfBits); };
  const std::array<cuuint64_t, 3> pitches{pitch(in.pixel_stride, in.width), pitch(in.row_stride, in.height),
                                          pitch(in.image_stride, in.count)};
  const std::array steps{1U, static_cast<unsigned>(x.stride), static_cast<unsigned>(y.stride), 1U};
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
  CUtensorMap map{};
  check_driver(
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, size.size(), in.data.get(), size.data(), pitches.data(),
             lower.data(), upper.data(), kWidestBox, box_pixels, steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
             CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
      "describing a layer's input");
  return map;
}

// Builds a tensor map of a dense convolution's packed weights, whose axes are 32 columns, the groups of those, the
// halves of a chunk, the taps and the chunks. A box holds one tap of 64 channels. The elements are of 8 bytes, since a
// box's side has at most 256.
inline CUtensorMap make_weight_map(const Layer& layer, unsigned box_columns) {
  constexpr cuuint64_t kGroupBytes = sizeof(HalfBits) * 32 * kChannelGroup;
  const cuuint64_t groups = packed_channels(layer.output.channels) / 32;
  const cuuint64_t taps = layer.window.taps();
  const std::array<cuuint64_t, 5> size{kGroupBytes / 8, groups, 2, taps, blocks_for(layer.input.channels, kChunk)};
  const std::array<cuuint64_t, 4> pitches{kGroupBytes, groups * kGroupBytes, 2 * groups * kGroupBytes,
                                          2 * taps * groups * kGroupBytes};
  const std::array<unsigned, 5> box{kGroupBytes / 8, box_columns / 32, 2, 1, kWidestBox / kChunk};
  const std::array steps{1U, 1U, 1U, 1U, 1U};
  static auto* const encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  CUtensorMap map{};
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the driver takes no pointer to const.
  void* weights = const_cast<HalfBits*>(layer.weights.get());
  check_driver(encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT64, size.size(), weights, size.data(), pitches.data(),
                      box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
               "describing a layer's weights");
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

// `x` and `y` are where the window of the box's first pixel starts, and `dx` and `dy` are the tap's offsets.
__device__ inline void tma_load_im2col(unsigned to, const CUtensorMap& map, int channel, int x, int y, int image,
                                       std::uint16_t dx, std::uint16_t dy, MBarrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, "
      "%5}], [%6], {%7, %8};" ::"r"(to),
      "l"(&map), "r"(channel), "r"(x), "r"(y), "r"(image), "r"(shared_address(&barrier)), "h"(dx), "h"(dy)
      : "memory");
}

__device__ inline void tma_load_weights(unsigned to, const CUtensorMap& map, int column, int tap, int chunk,
                                        MBarrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %2, %4, %5}], "
      "[%6];" ::"r"(to),
      "l"(&map), "r"(0), "r"(column / 32), "r"(tap), "r"(chunk), "r"(shared_address(&barrier))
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
