// Layers in which channels do not mix. A thread takes a group of them, at a few pixels one above the other.
#include <math_constants.h>

#include "cuda/operators/convolution.hpp"
#include "cuda/operators/kernel_parts.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kPixels = 2;

enum class Kind : std::uint8_t { weighted, average, most };

struct SweepArguments {
  Layer layer;
  Divisor groups;
  Divisor width;
  Divisor bands;
};

using Group = Floats<kChannelGroup>;
using Packed = Halves<kChannelGroup>;

__device__ __forceinline__ bool is_inside(const Images& input, int y, int x) {
  return y >= 0 && y < input.height && x >= 0 && x < input.width;
}

__device__ __forceinline__ Packed values_or_zeros(bool inside, const Images& input, int image, int y, int x,
                                                  int channel) {
  return inside ? Packed::at(input.data.get() + (input.offset(image, y, x) + channel)) : Packed{};
}

template <Kind Does>
__device__ __forceinline__ void add_tap(const Packed& values, bool inside, const Packed& weights, int taps, Group& sums,
                                        Packed& most) {
#pragma unroll
  for (int i = 0; i < kChannelGroup; ++i) {
    if (Does == Kind::weighted) sums[i] = fmaf(values[i], weights[i], sums[i]);
    if (Does == Kind::average) sums[i] = fmaf(values[i], 1.F / static_cast<float>(taps), sums[i]);
    __half2_raw& pair = most.pairs[i / 2];
    if (Does == Kind::most && inside && i % 2 == 0) pair = __hmax2_nan(pair, values.pairs[i / 2]);
  }
}

// `Size` is that of a square window, or 0 if only the layer knows.
template <Kind Does, int Size>
__global__ void __launch_bounds__(kThreads) channelwise_kernel(const __grid_constant__ SweepArguments p) {
  const Layer& layer = p.layer;
  int image = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  const int channel = p.groups.take(image) * kChannelGroup;
  const int x = p.width.take(image);
  const int top = p.bands.take(image) * kPixels;
  await_turn();
  if (image >= layer.output.count) return;

  std::array<Group, kPixels> sums;
  std::array<Packed, kPixels> most;  // A maximum is exact in fp16, which compares two values at once.
#pragma unroll
  for (int i = 0; i < kChannelGroup; ++i) {
    const float start = Does == Kind::weighted ? layer.bias.get()[channel + i] : 0;
#pragma unroll
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      sums[pixel][i] = start;
      most[pixel].pairs[i / 2] = __float2half2_rn(-CUDART_INF_F);
    }
  }
  const int height = Size > 0 ? Size : layer.window.y.size;
  const int width = Size > 0 ? Size : layer.window.x.size;
#pragma unroll
  for (int down = 0; down < height; ++down) {
#pragma unroll
    for (int across = 0; across < width; ++across) {
      const int from_x = layer.window.x.source(x, across);
      const HalfBits* weights_at =
          layer.weights.get() + ((down * width + across) * p.groups.value() * kChannelGroup + channel);
      const Packed weights = Does == Kind::weighted ? Packed::at(weights_at) : Packed{};
#pragma unroll
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int from_y = layer.window.y.source(top + pixel, down);
        const bool inside = is_inside(layer.input, from_y, from_x);
        const Packed values = values_or_zeros(inside, layer.input, image, from_y, from_x, channel);
        add_tap<Does>(values, inside, weights, height * width, sums[pixel], most[pixel]);
      }
    }
  }
#pragma unroll
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    const int y = top + pixel;
    if (y >= layer.output.height) return;
#pragma unroll
    for (int i = 0; Does == Kind::most && i < kChannelGroup; ++i) sums[pixel][i] = most[pixel][i];
    finish<kChannelGroup>(layer, sums[pixel],
                          addend_at<kChannelGroup>(layer, layer.addend.offset(image, y, x), channel),
                          layer.output.offset(image, y, x), channel);
  }
}

// The usual size has a kernel of its own, whose loads all start at once.
template <Kind Does, int UsualSize>
Launch channelwise(const Layer& layer) {
  const Images& out = layer.output;
  const SweepArguments p{layer, static_cast<int>(blocks_for(out.channels, kChannelGroup)), out.width,
                         static_cast<int>(blocks_for(out.height, kPixels))};
  const bool is_usual = layer.window.y.size == UsualSize && layer.window.x.size == UsualSize;
  return bind(is_usual ? channelwise_kernel<Does, UsualSize> : channelwise_kernel<Does, 0>,
              blocks_for(out.count * p.bands.value() * out.width * p.groups.value(), kThreads), kThreads, 0, p);
}

}  // namespace

Launch depthwise_convolution(const Layer& layer) {
  return channelwise<Kind::weighted, 3>(layer);
}

Launch pooling(const Layer& layer, bool average) {
  if (average) return channelwise<Kind::average, 2>(layer);
  return channelwise<Kind::most, 5>(layer);
}

}  // namespace gsttorch::cuda
