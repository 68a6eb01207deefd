// Layer norm. A warp holds one row in its registers, so the row is read once and the variance needs no shortcut.
#include "cuda/operators/device_common.hpp"
#include "cuda/operators/transformer.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kNormWarps = 4;

struct NormArguments {
  Images input;
  Images output;
  const float* scale;
  const float* shift;
  float epsilon;
  FastDivmod width;
};

__device__ float sum_over_warp(float value) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

__device__ Floats<kChannelGroup> load_parameters(const float* from) {
  const auto* quads = reinterpret_cast<const float4*>(from);
  return std::bit_cast<Floats<kChannelGroup>>(std::array{__ldg(quads), __ldg(quads + 1)});
}

// Each lane holds up to `Vectors` vectors of the row.
template <int Vectors>
__global__ void __launch_bounds__(kNormWarps* kWarp) layer_norm_kernel(const __grid_constant__ NormArguments p) {
  int picture = static_cast<int>(blockIdx.x * kNormWarps + threadIdx.x / kWarp);
  const int x = p.width.divmod(picture);
  wait_for_previous_kernel();
  if (picture >= p.input.count) return;
  const auto each_vector = [&](const auto& visit) {
#pragma unroll
    for (int i = 0; i < Vectors; ++i) {
      const int channel = (i * kWarp + static_cast<int>(threadIdx.x % kWarp)) * kChannelGroup;
      if (channel < p.input.channels) visit(i, channel);
    }
  };
  std::array<Halves<kChannelGroup>, Vectors> row{};
  each_vector([&](int i, int channel) {
    row[i] = Halves<kChannelGroup>::load(p.input.data.get() + (p.input.offset(picture, 0, x) + channel));
  });
  const auto mean_of = [&](const auto& function) {
    float sum = 0;
    each_vector([&](int i, int /*channel*/) {
#pragma unroll
      for (int j = 0; j < kChannelGroup; ++j) sum += function(row[i][j]);
    });
    return sum_over_warp(sum) / static_cast<float>(p.input.channels);
  };
  const float mean = mean_of([](float value) { return value; });
  const float gain = rsqrtf(mean_of([&](float value) { return (value - mean) * (value - mean); }) + p.epsilon);
  each_vector([&](int i, int channel) {
    const Floats<kChannelGroup> scale = load_parameters(p.scale + channel);
    Floats<kChannelGroup> values = load_parameters(p.shift + channel);
#pragma unroll
    for (int j = 0; j < kChannelGroup; ++j) values[j] = fmaf((row[i][j] - mean) * gain, scale[j], values[j]);
    Halves<kChannelGroup>::from_floats(values.data())
        .store(p.output.data.get() + (p.output.offset(picture, 0, x) + channel));
  });
}

}  // namespace

Launch layer_norm(const Images& input, DevicePointer<const float> scale, DevicePointer<const float> shift,
                  float epsilon, const Images& output) {
  const std::array kernels{layer_norm_kernel<1>, layer_norm_kernel<2>, layer_norm_kernel<4>, layer_norm_kernel<8>};
  static_assert(kMaxNormalizedChannels == 8 * kWarp * kChannelGroup);
  const unsigned vectors = blocks_for(input.channels, kWarp * kChannelGroup);
  return make_launch(kernels.at(std::bit_width(vectors - 1)), blocks_for(input.count * input.width, kNormWarps),
                     kNormWarps * kWarp, 0,
                     NormArguments{input, output, scale.get(), shift.get(), epsilon, input.width});
}

}  // namespace gsttorch::cuda
