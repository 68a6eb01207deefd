// Depthwise convolution and pooling, computed directly and vectorised over channels.
#include "engine/backends/cpu/layer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/channelwise.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

// The range of a window's taps, along one axis, that lie inside the image.
struct ValidTaps {
  ValidTaps(const WindowAxis& axis, int position, int length) : end(axis.size) {
    while (first < end && axis.source(position, first) < 0) ++first;
    while (first < end && axis.source(position, end - 1) >= length) --end;
  }
  int first = 0;
  int end;
};

// Computes adjacent output pixels whose windows have the same valid taps. `combine(accumulator, values, tap, channel)`
// adds one tap.
template <int Pixels, class Combine>
HWY_INLINE void reduce_windows(const Layer& layer, const Epilogue& epilogue, const float* inputs, const Position& at,
                               Vector initial, const Combine& combine) {
  const Images input = layer.input;
  const auto [vertical, horizontal] = layer.window;
  const ValidTaps rows(vertical, at.y, input.height);
  const ValidTaps columns(horizontal, at.x, input.width);
  const std::ptrdiff_t next = horizontal.stride * input.pixel_stride;
  for (int channel = 0; channel < input.channels; channel += kLanes) {
    const int count = input.channels - channel;
    std::array<Vector, Pixels> results;
    for (Vector& result : results) result = initial;
    for (int i = rows.first; i < rows.end; ++i) {
      std::ptrdiff_t from =
          input.offset({at.image, vertical.source(at.y, i), horizontal.source(at.x, columns.first)}) + channel;
      for (int j = columns.first; j < columns.end; ++j, from += horizontal.dilation * input.pixel_stride) {
#pragma GCC unroll 4
        for (int pixel = 0; pixel < Pixels; ++pixel)
          results[pixel] =
              combine(results[pixel], load(inputs + from + pixel * next, count), i * horizontal.size + j, channel);
      }
    }
#pragma GCC unroll 4
    for (int pixel = 0; pixel < Pixels; ++pixel)
      epilogue(results[pixel], {at.image, at.y, at.x + pixel}, channel, count);
  }
}

template <class Combine>
HWY_INLINE void reduce_output_row(const Layer& layer, const Addresses& addresses, int row, Vector initial,
                                  const Combine& combine) {
  constexpr int kUnroll = 4;  // Each pixel's taps form a dependency chain, so several pixels are interleaved.
  const Epilogue epilogue(layer, addresses);
  for (Position at = layer.output.position(row * layer.output.width); at.x < layer.output.width;) {
    if (layer.interior_windows(at.x) >= kUnroll) {
      reduce_windows<kUnroll>(layer, epilogue, addresses.inputs[0], at, initial, combine);
      at.x += kUnroll;
    } else {
      reduce_windows<1>(layer, epilogue, addresses.inputs[0], at, initial, combine);
      ++at.x;
    }
  }
}

// `weights` is [taps, channels], with channels rounded up to whole vectors.
void depthwise_row(const Layer& layer, const Addresses& addresses, int row, const float* weights) {
  const std::ptrdiff_t stride = round_up_to_vectors(layer.input.channels);
  reduce_output_row(layer, addresses, row, broadcast(0), [=](Vector sum, Vector values, int tap, int channel) HWY_ATTR {
    return hn::MulAdd(values, load(weights + tap * stride + channel), sum);
  });
}

void max_pool_row(const Layer& layer, const Addresses& addresses, int row) {
  reduce_output_row(layer, addresses, row, broadcast(-INFINITY),
                    [](Vector maximum, Vector values, int /*tap*/, int /*channel*/)
                        HWY_ATTR { return hn::IfThenElse(hn::IsNaN(values), values, clamp_min(maximum, values)); });
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(depthwise_row);
HWY_EXPORT(max_pool_row);

namespace {

// Packs the weights, which `weight(channel, tap)` returns.
Kernel depthwise_kernel(Layer layer, const std::function<float(int, int)>& weight) {
  const std::ptrdiff_t stride = round_up_to_vectors(layer.input.channels);
  const std::shared_ptr weights = std::make_shared<AlignedFloats>(aligned_floats(layer.window.taps() * stride));
  for (int tap = 0; tap < layer.window.taps(); ++tap) {
    for (int channel = 0; channel < layer.input.channels; ++channel)
      (*weights)[tap * stride + channel] = weight(channel, tap);
  }
  return [layer = std::move(layer), weights](const Addresses& addresses, ThreadPool& threads) {
    threads.parallel_for(layer.output.count * layer.output.height, 0, [&](int row, float* /*scratch*/) {
      HWY_DYNAMIC_DISPATCH(depthwise_row)(layer, addresses, row, weights->get());
    });
  };
}

}  // namespace

Kernel depthwise_convolution(const Step& step, const Convolution& convolution) {
  return depthwise_kernel({step, convolution}, [&](int channel, int tap) {
    return convolution.weight->values[channel * convolution.window.taps() + tap];
  });
}

Kernel pooling(const Step& step, const Pool& pool) {
  const Layer layer(step, pool.window);
  if (pool.average)
    return depthwise_kernel(layer,
                            [&](int /*channel*/, int /*tap*/) { return 1.F / static_cast<float>(pool.window.taps()); });
  return [layer](const Addresses& addresses, ThreadPool& threads) {
    threads.parallel_for(layer.output.count * layer.output.height, 0, [&](int row, float* /*scratch*/) {
      HWY_DYNAMIC_DISPATCH(max_pool_row)(layer, addresses, row);
    });
  };
}

}  // namespace gsttorch::plan::cpu
#endif
