#include "engine/backends/cuda/gpu_weights.hpp"

#include "cuda/operators/convolution.hpp"
#include "cuda/runtime.hpp"
#include "engine/core/half.hpp"

namespace gsttorch::plan {
namespace {

struct Packing {
  std::vector<HalfBits> weights;
  std::vector<float> bias;
};

// `place(input channel, tap)` gives the tap and the channel at which the kernel wants that weight.
template <class Place>
Packing for_tensor_cores(const Convolution& layer, int taps, int channels, const Place& place) {
  const auto outputs = static_cast<int>(layer.weight->shape[0]);
  const auto inputs = static_cast<int>(layer.weight->shape[1]);
  const int columns = cuda::packed_channels(outputs);
  const std::size_t chunks = (channels + cuda::kChunk - 1) / cuda::kChunk;
  Packing packing{std::vector<HalfBits>(chunks * taps * columns * cuda::kChunk), std::vector<float>(columns)};
  for (int column = 0; column < columns; ++column) {
    const int output = cuda::channel_of_column(column, columns);
    if (output >= outputs) continue;
    if (layer.bias) packing.bias[column] = layer.bias->values[output];
    const int first_input = output / (outputs / layer.groups) * inputs;  // Other groups' weights stay zero.
    auto value = layer.weight->values.begin() + std::ptrdiff_t{output} * inputs * layer.window.taps();
    for (int input = first_input; input < first_input + inputs; ++input) {
      for (int own_tap = 0; own_tap < layer.window.taps(); ++own_tap) {
        const auto [tap, channel] = place(input, own_tap);
        const std::size_t run = (channel / cuda::kChunk * taps + tap) * 2 + channel / kChannelGroup % 2;
        packing.weights[(run * columns + column) * kChannelGroup + channel % kChannelGroup] = to_half(*value++);
      }
    }
  }
  return packing;
}

Packing for_depthwise(const Convolution& layer) {
  const std::size_t taps = layer.window.taps();
  const std::size_t channels =
      static_cast<std::size_t>(layer.groups + kChannelGroup - 1) / kChannelGroup * kChannelGroup;
  Packing packing{std::vector<HalfBits>(taps * channels), layer.bias ? layer.bias->values : std::vector<float>()};
  packing.bias.resize(channels);
  for (std::size_t i = 0; i < layer.weight->values.size(); ++i) {
    packing.weights[i % taps * channels + i / taps] = to_half(layer.weight->values[i]);
  }
  return packing;
}

Packing pack(const Convolution& layer, bool is_stem) {
  if (layer.is_depthwise()) return for_depthwise(layer);
  if (!is_stem) {
    return for_tensor_cores(layer, layer.window.taps(), static_cast<int>(layer.weight->shape[1]) * layer.groups,
                            [](int input, int tap) { return std::pair(tap, input); });
  }
  const cuda::StemRow row(layer.window.x);
  const int width = layer.window.x.size;
  return for_tensor_cores(layer, 1, 2 * row.words * layer.window.y.size, [&](int input, int tap) {
    return std::pair(0, tap / width * 2 * row.words + row.lead + tap % width * 3 + input);
  });
}

template <class T>
cuda::DeviceArray<T> uploaded(const std::vector<T>& values) {
  cuda::DeviceArray<T> array(values.size());
  const cuda::Stream stream;
  cuda::copy(array.data(), HostPointer<const T>(values.data()), values.size(), stream.get());
  cuda::Event().drain(stream.get());
  return array;
}

}  // namespace

void GpuWeights::attach(const Convolution& convolution, bool is_stem, cuda::Layer& layer) {
  const std::scoped_lock lock(mutex_);
  const int variant = is_stem ? convolution.window.x.padding : convolution.groups;
  Packed& packed = packed_[{convolution.weight, convolution.bias, is_stem ? Form::stem : Form::layer, variant}];
  if (packed.halves.size() == 0) {
    const Packing packing = pack(convolution, is_stem);
    packed = {uploaded(packing.weights), uploaded(packing.bias)};
  }
  layer.weights = packed.halves.data();
  layer.bias = packed.floats.data();
}

DevicePointer<float> GpuWeights::plain(const Weights& values) {
  const std::scoped_lock lock(mutex_);
  Packed& packed = packed_[{values, nullptr, Form::plain, 0}];
  if (packed.floats.size() == 0) packed.floats = uploaded(values->values);
  return packed.floats.data();
}

}  // namespace gsttorch::plan
