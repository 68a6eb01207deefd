// Depthwise convolution and pooling, computed directly without tensor cores. Each thread computes a few channels of a
// few adjacent output pixels.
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

template <int N>
__device__ __forceinline__ Halves<N> load_or_zero(bool inside, const Images& input, int image, int y, int x,
                                                  int channel) {
  return inside ? Halves<N>::load(input.data.get() + (input.offset(image, y, x) + channel)) : Halves<N>{};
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

// The epilogue for `Width` pixels side by side.
template <int Channels, int Width>
__device__ __forceinline__ void finish_row(const Layer& layer, Floats<Width * Channels> acc, int image, int y, int left,
                                           int channel) {
  Floats<Width * Channels> addends{};
#pragma unroll
  for (int x = 0; x < Width && layer.residual != Residual::none; ++x) {
    const auto addend =
        load_or_zero<Channels>(left + x < layer.output.width, layer.addend, image, y, left + x, channel);
#pragma unroll
    for (int i = 0; i < Channels; ++i) addends[x * Channels + i] = addend[i];
  }
  add_residual_and_activate(layer, acc, addends);
#pragma unroll
  for (int x = 0; x < Width; ++x) {
    if (left + x >= layer.output.width) return;
    store_channels<Channels>(layer.output, &acc[x * Channels], layer.output.offset(image, y, left + x), channel);
  }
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
        const Packed values = load_or_zero<kChannelGroup>(inside, layer.input, image, from_y, from_x, channel);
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
    finish_row<kChannelGroup, 1>(layer, acc[pixel], image, y, x, channel);
  }
}

// A square window at stride 1. A thread keeps its weights in registers and slides down a patch of the output, so each
// value that it loads and converts serves many pixels. It sums in the same order as channelwise_kernel.
template <int Size, int Channels, int Width>
__global__ void __launch_bounds__(kThreads) sliding_kernel(const __grid_constant__ ChannelwiseArguments p) {
  constexpr int kRows = kSlidingPixels + Size - 1;
  constexpr int kColumns = Width + Size - 1;
  const Layer& layer = p.layer;
  int image = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  const int channel = p.groups.divmod(image) * Channels;
  const int left = p.width.divmod(image) * Width;
  const int top = p.bands.divmod(image) * kSlidingPixels;
  const int pitch = (layer.output.channels + kChannelGroup - 1) / kChannelGroup * kChannelGroup;
  std::array<Floats<Channels>, Size * Size + 1> weights;  // The last is the bias.
#pragma unroll
  for (int tap = 0; tap < Size * Size; ++tap) {
    const auto packed = Halves<Channels>::load(layer.weights.get() + (tap * pitch + channel));
#pragma unroll
    for (int i = 0; i < Channels; ++i) weights[tap][i] = packed[i];
  }
#pragma unroll
  for (int i = 0; i < Channels; ++i) weights.back()[i] = layer.bias.get()[channel + i];
  wait_for_previous_kernel();
  if (image >= layer.output.count) return;

  std::array<std::array<Halves<Channels>, kColumns>, kRows> patch;
#pragma unroll
  for (int i = 0; i < kRows * kColumns; ++i) {
    const int y = top - layer.window.y.padding + i / kColumns;
    const int x = left - layer.window.x.padding + i % kColumns;
    patch[i / kColumns][i % kColumns] =
        load_or_zero<Channels>(is_inside(layer.input, y, x), layer.input, image, y, x, channel);
  }
  std::array<Floats<Width * Channels>, kSlidingPixels> acc;
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
#pragma unroll
    for (int dy = 0; dy < Size; ++dy) {
      if (row < dy || row - dy >= kSlidingPixels) continue;
#pragma unroll
      for (int i = 0; i < Size * Width * Channels; ++i) {
        const int dx = i / (Width * Channels);
        float& sum = acc[row - dy][i % (Width * Channels)];
        sum = fmaf(patch[row][i / Channels % Width + dx][i % Channels], weights[dy * Size + dx][i % Channels],
                   dy + dx == 0 ? weights.back()[i % Channels] : sum);
      }
    }
    const int done = row - Size + 1;
    if (done >= 0 && top + done < layer.output.height)
      finish_row<Channels, Width>(layer, acc[done], image, top + done, left, channel);
  }
}

Launch launch_in_bands(void (*kernel)(ChannelwiseArguments), const Layer& layer, int pixels,
                       int channels = kChannelGroup, int width = 1) {
  const Images& out = layer.output;
  const ChannelwiseArguments p{layer, static_cast<int>(blocks_for(out.channels, channels)),
                               static_cast<int>(blocks_for(out.width, width)),
                               static_cast<int>(blocks_for(out.height, pixels))};
  return make_launch(kernel, blocks_for(out.count * p.bands.value() * p.width.value() * p.groups.value(), kThreads),
                     kThreads, 0, p);
}

// The most common window size gets an unrolled kernel, whose loads are all in flight at once.
template <Kind Op, int CommonSize>
Launch channelwise(const Layer& layer) {
  const bool is_common = layer.window.y.size == CommonSize && layer.window.x.size == CommonSize;
  return launch_in_bands(is_common ? channelwise_kernel<Op, CommonSize> : channelwise_kernel<Op, 0>, layer, kPixels);
}

template <int Size, int Channels, int Width>
Launch sliding(const Layer& layer) {
  return launch_in_bands(sliding_kernel<Size, Channels, Width>, layer, kSlidingPixels, Channels, Width);
}

}  // namespace

Launch depthwise_convolution(const Layer& layer) {
  const auto& [y, x] = layer.window;
  const bool slides = y.size == x.size && y.stride * x.stride * y.dilation * x.dilation == 1;
  // With fewer outputs than this, a 3x3 layer is faster with more threads.
  constexpr int kManyOutputs = 1 << 20;
  const Images& out = layer.output;
  if (slides && x.size == 3 && out.count * out.height * out.width * out.channels >= kManyOutputs)
    return sliding<3, 4, 2>(layer);
  if (slides && x.size == 5) return sliding<5, 2, 2>(layer);
  if (slides && x.size == 7) return sliding<7, 2, 2>(layer);
  return channelwise<Kind::depthwise, 3>(layer);
}

Launch pooling(const Layer& layer, bool average) {
  if (average) return channelwise<Kind::average, 2>(layer);
  return channelwise<Kind::maximum, 5>(layer);
}

}  // namespace gsttorch::cuda
