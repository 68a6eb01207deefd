// The preprocessing of one pixel of a model's input: orientation, bilinear resize, colour conversion and normalisation.
#pragma once

#include <algorithm>
#include <cmath>

#include "engine/core/frame.hpp"

namespace gsttorch {

// The transform that turns a stored picture upright. The flips come first, then the transposition.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool transpose = false;
  bool operator==(const Orientation&) const = default;

  // Converts a size from stored to upright, or back.
  GSTTORCH_PORTABLE Size turn(Size size) const { return transpose ? Size{size.height, size.width} : size; }

  // The rectangles are relative to the picture's top left corner. `stored` is the picture's size as stored.
  GSTTORCH_PORTABLE Rect to_stored(const Rect& upright, Size stored) const {
    return mirrored(swapped(upright), stored);
  }
  GSTTORCH_PORTABLE Rect to_upright(const Rect& rect, Size stored) const { return swapped(mirrored(rect, stored)); }

 private:
  GSTTORCH_PORTABLE Rect swapped(const Rect& rect) const {
    return transpose ? Rect{rect.y, rect.x, rect.height, rect.width} : rect;
  }
  GSTTORCH_PORTABLE Rect mirrored(const Rect& rect, Size size) const {
    return {mirror_x ? size.width - rect.right() : rect.x, mirror_y ? size.height - rect.bottom() : rect.y, rect.width,
            rect.height};
  }
};

// Where a rectangle of a frame lands in the model's input. The rest of the input is padding.
struct Letterbox {
  Rect source;
  Rect target;
  // Input pixels per frame pixel, before the target was rounded to whole pixels. The models' authors map
  // boxes back with these, so we do too.
  float scale_x = 1;
  float scale_y = 1;
  Orientation orientation;

  // The target's size before it is turned upright.
  GSTTORCH_PORTABLE Size resized() const { return orientation.turn(target.size()); }
};

// The model sees (value - mean) / deviation, with all three and the padding on the 0..255 scale.
struct Normalisation {
  Triple mean{0, 0, 0};
  Triple deviation{255, 255, 255};
  float padding = 114;
  bool bgr = false;

  GSTTORCH_PORTABLE float gain(int channel) const { return 1.0F / deviation[channel]; }
  GSTTORCH_PORTABLE int rgb_index(int channel) const { return bgr ? 2 - channel : channel; }
  GSTTORCH_PORTABLE float operator()(int channel, float value) const { return (value - mean[channel]) * gain(channel); }
};

// The two neighbouring samples that one output interpolates, and the weight of the second.
struct Tap {
  int first = 0;
  int second = 0;
  float weight = 0;
};

GSTTORCH_PORTABLE inline float clamped(float value, float low, float high) {
  return fminf(fmaxf(value, low), high);
}

GSTTORCH_PORTABLE inline float mix(float first, float second, float weight) {
  return first + (second - first) * weight;
}

// Bilinear sampling with half-pixel centres and no antialiasing. It matches OpenCV, which detectors are trained with.
GSTTORCH_PORTABLE inline Tap tap_for(int output, int outputs, int start, int pixels, Subsampling spacing) {
  // Positions are exact fractions, so that every device picks the same samples. They fit for frames up to 16384 a side.
  int unit = 2 * outputs;
  int position = start * unit + std::min(std::max((2 * output + 1) * pixels - outputs, 0), (pixels - 1) * unit);
  if (spacing.shift != 0) {
    position = std::max(position - (spacing.cosited ? 0 : outputs), 0);
    unit *= 2;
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

// The three channels of the model's input at (x, y).
template <Space S>
GSTTORCH_PORTABLE Triple input_pixel(const Frame<S>& frame, const Letterbox& box, const Normalisation& normalise, int x,
                                     int y) {
  Triple rgb{normalise.padding, normalise.padding, normalise.padding};
  if (box.target.contains(x, y)) {
    const Rect pixel = box.orientation.to_stored({x - box.target.x, y - box.target.y, 1, 1}, box.resized());
    Triple samples{};
    for (int i = 0; i < 3; ++i) {
      const Component& component = frame.format.components[i];
      const Tap across = column_tap(box, component, pixel.x);
      const Tap down = row_tap(box, component, pixel.y);
      const auto column = [&](int index) {
        return mix(static_cast<float>(frame.load(component, index, down.first)),
                   static_cast<float>(frame.load(component, index, down.second)), down.weight);
      };
      samples[i] = mix(column(across.first), column(across.second), across.weight);
    }
    rgb = frame.format.to_rgb(samples);
    for (float& value : rgb) value = clamped(value, 0, 255);
  }
  return {normalise(0, normalise.bgr ? rgb[2] : rgb[0]), normalise(1, rgb[1]),
          normalise(2, normalise.bgr ? rgb[0] : rgb[2])};
}

}  // namespace gsttorch
