// Depthwise convolution and pooling, computed directly without tensor cores. Each thread computes one group of channels
// for a few vertically adjacent output pixels.
#include <math_constants.h>

#include "cuda/operators/convolution.hpp"
#include "cuda/operators/device_common.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kPixels = 2;
constexpr int kSlidingPixels = 5;  // Most heights are a multiple of it.

enum class Kind : std::uint8_t { depthwise, average, maximum };

struct ChannelwiseArguments {
  Layer layer;
  FastDivmod groups;
  FastDivmod width;
  FastDivmod bands;
};

using Group = Floats<kChannelGroup>;
using Packed = Halves<kChannelGroup>;

__device__ __forceinline__ bool is_inside(const Images& input, int y, int x) {
  return y >= 0 && y < input.height && x >= 0 && x < input.width;
}

__device__ __forceinline__ Packed load_or_zero(bool inside, const Images& input, int image, int y, int x, int channel) {
  return inside ? Packed::load(input.data.get() + (input.offset(image, y, x) + channel)) : Packed{};
}

template <Kind Op>
__device__ __forceinline__ void add_tap(const Packed& values, bool inside, const Packed& weights, int taps, Group& acc,
                                        Packed& maximum) {
#pragma unroll
  for (int i = 0; i < kChannelGroup; ++i) {
    if (Op == Kind::depthwise) acc[i] = fmaf(values[i], weights[i], acc[i]);
    if (Op == Kind::average) acc[i] = fmaf(values[i], 1.F / static_cast<float>(taps), acc[i]);
    __half2_raw& pair = maximum.pairs[i / 2];
    if (Op == Kind::maximum && inside && i % 2 == 0) pair = __hmax2_nan(pair, values.pairs[i / 2]);
  }
}

__device__ __forceinline__ void finish_pixel(const Layer& layer, const Group& acc, int image, int y, int x,
                                             int channel) {
  epilogue<kChannelGroup>(layer, acc, load_addend<kChannelGroup>(layer, layer.addend.offset(image, y, x), channel),
                          layer.output.offset(image, y, x), channel);
}

// `Size` is the side of a square window that is known at compile time, or 0 to read the size from the layer.
template <Kind Op, int Size>
__global__ void __launch_bounds__(kThreads) channelwise_kernel(const __grid_constant__ ChannelwiseArguments p) {
  const Layer& layer = p.layer;
  int image = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  const int channel = p.groups.divmod(image) * kChannelGroup;
  const int x = p.width.divmod(image);
  const int top = p.bands.divmod(image) * kPixels;
  wait_for_previous_kernel();
  if (image >= layer.output.count) return;

  std::array<Group, kPixels> acc;
  std::array<Packed, kPixels> maximum;  // A maximum is exact in fp16, where one instruction compares two values.
#pragma unroll
  for (int i = 0; i < kChannelGroup; ++i) {
    const float start = Op == Kind::depthwise ? layer.bias.get()[channel + i] : 0;
#pragma unroll
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      acc[pixel][i] = start;
      maximum[pixel].pairs[i / 2] = __float2half2_rn(-CUDART_INF_F);
    }
  }
  const int height = Size > 0 ? Size : layer.window.y.size;
  const int width = Size > 0 ? Size : layer.window.x.size;
#pragma unroll
  for (int dy = 0; dy < height; ++dy) {
#pragma unroll
    for (int dx = 0; dx < width; ++dx) {
      const int from_x = layer.window.x.source(x, dx);
      const HalfBits* weights_at =
          layer.weights.get() + ((dy * width + dx) * p.groups.value() * kChannelGroup + channel);
      const Packed weights = Op == Kind::depthwise ? Packed::load(weights_at) : Packed{};
#pragma unroll
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int from_y = layer.window.y.source(top + pixel, dy);
        const bool inside = is_inside(layer.input, from_y, from_x);
        const Packed values = load_or_zero(inside, layer.input, image, from_y, from_x, channel);
        add_tap<Op>(values, inside, weights, height * width, acc[pixel], maximum[pixel]);
      }
    }
  }
#pragma unroll
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    const int y = top + pixel;
    if (y >= layer.output.height) return;
#pragma unroll
    for (int i = 0; Op == Kind::maximum && i < kChannelGroup; ++i) acc[pixel][i] = maximum[pixel][i];
    finish_pixel(layer, acc[pixel], image, y, x, channel);
  }
}

// A large square window at stride 1. A thread goes down each of the window's columns, so that every value and weight
// that it loads and converts serves several of its pixels.
template <int Size>
__global__ void __launch_bounds__(kThreads) sliding_kernel(const __grid_constant__ ChannelwiseArguments p) {
  const Layer& layer = p.layer;
  int image = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  const int channel = p.groups.divmod(image) * kChannelGroup;
  const int x = p.width.divmod(image);
  const int top = p.bands.divmod(image) * kSlidingPixels;
  wait_for_previous_kernel();
  if (image >= layer.output.count) return;

  std::array<Group, kSlidingPixels> acc;
#pragma unroll
  for (int i = 0; i < kSlidingPixels * kChannelGroup; ++i)
    acc[i / kChannelGroup][i % kChannelGroup] = layer.bias.get()[channel + i % kChannelGroup];
#pragma unroll 1
  for (int dx = 0; dx < Size; ++dx) {
    const int from_x = x - layer.window.x.padding + dx;
    std::array<Packed, kSlidingPixels + Size - 1> column;
#pragma unroll
    for (int row = 0; row < kSlidingPixels + Size - 1; ++row) {
      const int from_y = top - layer.window.y.padding + row;
      column[row] = load_or_zero(is_inside(layer.input, from_y, from_x), layer.input, image, from_y, from_x, channel);
    }
#pragma unroll
    for (int dy = 0; dy < Size; ++dy) {
      const Packed weights =
          Packed::load(layer.weights.get() + ((dy * Size + dx) * p.groups.value() * kChannelGroup + channel));
#pragma unroll
      for (int i = 0; i < kSlidingPixels * kChannelGroup; ++i) {
        float& sum = acc[i / kChannelGroup][i % kChannelGroup];
        sum = fmaf(column[i / kChannelGroup + dy][i % kChannelGroup], weights[i % kChannelGroup], sum);
      }
    }
  }
#pragma unroll
  for (int pixel = 0; pixel < kSlidingPixels; ++pixel) {
    if (top + pixel < layer.output.height) finish_pixel(layer, acc[pixel], image, top + pixel, x, channel);
  }
}

Launch launch_in_bands(void (*kernel)(ChannelwiseArguments), const Layer& layer, int pixels) {
  const Images& out = layer.output;
  const ChannelwiseArguments p{layer, static_cast<int>(blocks_for(out.channels, kChannelGroup)), out.width,
                               static_cast<int>(blocks_for(out.height, pixels))};
  return make_launch(kernel, blocks_for(out.count * p.bands.value() * out.width * p.groups.value(), kThreads), kThreads,
                     0, p);
}

// The most common window size gets an unrolled kernel, whose loads are all in flight at once.
template <Kind Op, int CommonSize>
Launch channelwise(const Layer& layer) {
  const bool is_common = layer.window.y.size == CommonSize && layer.window.x.size == CommonSize;
  return launch_in_bands(is_common ? channelwise_kernel<Op, CommonSize> : channelwise_kernel<Op, 0>, layer, kPixels);
}

}  // namespace

Launch depthwise_convolution(const Layer& layer) {
  const auto& [y, x] = layer.window;
  const bool slides = y.size == x.size && y.stride * x.stride * y.dilation * x.dilation == 1;
  if (slides && (x.size == 5 || x.size == 7))
    return launch_in_bands(x.size == 5 ? sliding_kernel<5> : sliding_kernel<7>, layer, kSlidingPixels);
  return channelwise<Kind::depthwise, 3>(layer);
}

Launch pooling(const Layer& layer, bool average) {
  if (average) return channelwise<Kind::average, 2>(layer);
  return channelwise<Kind::maximum, 5>(layer);
}

}  // namespace gsttorch::cuda
