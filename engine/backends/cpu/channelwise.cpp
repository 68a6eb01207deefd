// Layers in which channels do not mix.
#include "engine/backends/cpu/layer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/channelwise.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

// The taps of a sweep that lie within the picture.
struct Within {
  Within(const WindowAxis& sweep, int position, int length) : end(sweep.size) {
    while (first < end && sweep.source(position, first) < 0) ++first;
    while (first < end && sweep.source(position, end - 1) >= length) --end;
  }
  int first = 0;
  int end;
};

// Pixels side by side whose windows are cut alike. `take(so far, values, tap, channel)` takes in one tap.
template <int Pixels, class Take>
HWY_INLINE void sweep_pixels(const Layer& layer, const Finish& finish, const float* inputs, const Place& at,
                             Vector start, const Take& take) {
  const Images input = layer.input;
  const auto [down, across] = layer.window;
  const Within rows(down, at.y, input.height);
  const Within columns(across, at.x, input.width);
  const std::ptrdiff_t next = across.stride * input.pixel_stride;
  for (int channel = 0; channel < input.channels; channel += kLanes) {
    const int count = input.channels - channel;
    std::array<Vector, Pixels> results;
    for (Vector& result : results) result = start;
    for (int i = rows.first; i < rows.end; ++i) {
      std::ptrdiff_t from =
          input.offset({at.image, down.source(at.y, i), across.source(at.x, columns.first)}) + channel;
      for (int j = columns.first; j < columns.end; ++j, from += across.dilation * input.pixel_stride) {
#pragma GCC unroll 4
        for (int pixel = 0; pixel < Pixels; ++pixel)
          results[pixel] =
              take(results[pixel], load(inputs + from + pixel * next, count), i * across.size + j, channel);
      }
    }
#pragma GCC unroll 4
    for (int pixel = 0; pixel < Pixels; ++pixel) finish(results[pixel], {at.image, at.y, at.x + pixel}, channel, count);
  }
}

template <class Take>
HWY_INLINE void sweep_row(const Layer& layer, const Addresses& addresses, int row, Vector start, const Take& take) {
  constexpr int kAtOnce = 4;  // One pixel's taps must wait for each other.
  const Finish finish(layer, addresses);
  for (Place at = layer.output.place(row * layer.output.width); at.x < layer.output.width;) {
    if (layer.windows_alike(at.x) >= kAtOnce) {
      sweep_pixels<kAtOnce>(layer, finish, addresses.inputs[0], at, start, take);
      at.x += kAtOnce;
    } else {
      sweep_pixels<1>(layer, finish, addresses.inputs[0], at, start, take);
      ++at.x;
    }
  }
}

// `weights` are [taps, channels in whole vectors].
void weigh_row(const Layer& layer, const Addresses& addresses, int row, const float* weights) {
  const std::ptrdiff_t stride = in_whole_vectors(layer.input.channels);
  sweep_row(layer, addresses, row, all(0), [=](Vector sum, Vector values, int tap, int channel) HWY_ATTR {
    return hn::MulAdd(values, load(weights + tap * stride + channel), sum);
  });
}

void most_of_row(const Layer& layer, const Addresses& addresses, int row) {
  sweep_row(layer, addresses, row, all(-INFINITY),
            [](Vector most, Vector values, int /*tap*/, int /*channel*/)
                HWY_ATTR { return hn::IfThenElse(hn::IsNaN(values), values, at_least(most, values)); });
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(weigh_row);
HWY_EXPORT(most_of_row);

namespace {

// `weight(channel, tap)`
Kernel weighted(Layer layer, const std::function<float(int, int)>& weight) {
  const std::ptrdiff_t stride = in_whole_vectors(layer.input.channels);
  const std::shared_ptr weights = std::make_shared<AlignedFloats>(aligned_floats(layer.window.taps() * stride));
  for (int tap = 0; tap < layer.window.taps(); ++tap) {
    for (int channel = 0; channel < layer.input.channels; ++channel)
      (*weights)[tap * stride + channel] = weight(channel, tap);
  }
  return [layer = std::move(layer), weights](const Addresses& addresses, ThreadPool& threads) {
    threads.share(layer.output.count * layer.output.height, 0, [&](int row, float* /*scratch*/) {
      HWY_DYNAMIC_DISPATCH(weigh_row)(layer, addresses, row, weights->get());
    });
  };
}

}  // namespace

Kernel depthwise_convolution(const Step& step, const Convolution& convolution) {
  return weighted({step, convolution}, [&](int channel, int tap) {
    return convolution.weight->values[channel * convolution.window.taps() + tap];
  });
}

Kernel pooling(const Step& step, const Pool& pool) {
  const Layer layer(step, pool.window);
  if (pool.average)
    return weighted(layer, [&](int /*channel*/, int /*tap*/) { return 1.F / static_cast<float>(pool.window.taps()); });
  return [layer](const Addresses& addresses, ThreadPool& threads) {
    threads.share(layer.output.count * layer.output.height, 0,
                  [&](int row, float* /*scratch*/) { HWY_DYNAMIC_DISPATCH(most_of_row)(layer, addresses, row); });
  };
}

}  // namespace gsttorch::plan::cpu
#endif
