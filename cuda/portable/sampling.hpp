// The preprocessing of one pixel of a model's input: orientation, bilinear resize, colour conversion and normalisation.
#pragma once

#include <algorithm>
#include <cmath>

#include "engine/core/letterbox.hpp"

namespace gsttorch {

// The two neighbouring samples that one output interpolates, and the weight of the second.
struct Tap {
  int first = 0;
  int second = 0;
  float weight = 0;
};

GSTTORCH_PORTABLE inline float mix(float first, float second, float weight) {
  return first + (second - first) * weight;
}

// Bilinear sampling with half-pixel centres and no antialiasing. It matches OpenCV, which detectors are trained with.
GSTTORCH_PORTABLE inline Tap tap_for(int output, int outputs, int start, int pixels, Subsampling spacing) {
  // Positions are exact fractions, so that every device picks the same samples. They fit for frames up to 16384 a side.
  int unit = 2 * outputs;
  int position = start * unit + std::min(std::max((2 * output + 1) * pixels - outputs, 0), (pixels - 1) * unit);
  if (spacing.shift != 0) {
    unit *= 2;
    position = std::max(position - (spacing.cosited ? 0 : outputs), (start >> 1) * unit);
  }
  const int first = position / unit;
  const int last = (start + pixels - 1) >> spacing.shift;
  return {first, std::min(first + 1, last), static_cast<float>(position - first * unit) / static_cast<float>(unit)};
}

// `column` and `row` count from the corner of the resized picture, before it is turned upright.
GSTTORCH_PORTABLE inline Tap column_tap(const Letterbox& box, const Component& component, int column) {
  return tap_for(column, box.resized().width, box.source.x, box.source.width, component.across);
}

GSTTORCH_PORTABLE inline Tap row_tap(const Letterbox& box, const Component& component, int row) {
  return tap_for(row, box.resized().height, box.source.y, box.source.height, component.down);
}

template <Space S>
GSTTORCH_PORTABLE float bilinear_sample(const Frame<S>& frame, const Component& component, const Tap& across,
                                        const Tap& down) {
  const auto column = [&](int index) {
    return mix(static_cast<float>(frame.load(component, index, down.first)),
               static_cast<float>(frame.load(component, index, down.second)), down.weight);
  };
  return mix(column(across.first), column(across.second), across.weight);
}

GSTTORCH_PORTABLE inline Triple clamped_rgb(const ColourMatrix& to_rgb, const Triple& samples) {
  Triple rgb = to_rgb(samples);
  for (float& value : rgb) value = clamped(value, 0, 255);
  return rgb;
}

GSTTORCH_PORTABLE inline Triple input_channels(const Normalisation& normalise, const Triple& rgb) {
  return {normalise(0, normalise.bgr ? rgb[2] : rgb[0]), normalise(1, rgb[1]),
          normalise(2, normalise.bgr ? rgb[0] : rgb[2])};
}

// The three channels of the model's input at (x, y). The routines for the CPU and the GPU are tested against this.
template <Space S>
GSTTORCH_PORTABLE Triple input_pixel(const Frame<S>& frame, const Letterbox& box, const Normalisation& normalise, int x,
                                     int y) {
  Triple rgb{normalise.padding, normalise.padding, normalise.padding};
  if (box.target.contains(x, y)) {
    const Rect pixel = box.orientation.to_stored({x - box.target.x, y - box.target.y, 1, 1}, box.resized());
    Triple samples{};
    for (int i = 0; i < 3; ++i) {
      const Component& component = frame.format.components[i];
      samples[i] =
          bilinear_sample(frame, component, column_tap(box, component, pixel.x), row_tap(box, component, pixel.y));
    }
    rgb = clamped_rgb(frame.format.to_rgb, samples);
  }
  return input_channels(normalise, rgb);
}

}  // namespace gsttorch
