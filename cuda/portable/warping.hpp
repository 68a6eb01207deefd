// Sampling of aligned crops, which are turned or seen in perspective.
#pragma once

#include <algorithm>
#include <cmath>

#include "cuda/portable/sampling.hpp"

namespace gsttorch {

// The size of the upright picture that is cut from the frame. A filter then resizes that picture like any other, so it
// has the frame's resolution, up to a limit that bounds the work. Plain bilinear sampling takes one step, as OpenCV's
// warps do.
GSTTORCH_PORTABLE inline Size upright_size(const Letterbox& box, Interpolation interpolation) {
  if (interpolation == Interpolation::bilinear) return box.target.size();
  const auto side = [](int outputs, float scale) {
    constexpr float kMostSamplesPerOutput = 3;
    constexpr float kLongestSide = 32768;
    const auto length = static_cast<float>(outputs);
    return static_cast<int>(clamped(rintf(length / scale), 1, fminf(kMostSamplesPerOutput * length, kLongestSide)));
  };
  return {side(box.target.width, box.scale_x), side(box.target.height, box.scale_y)};
}

// Where one component's samples lie along one axis of a region.
struct SampleGrid {
  float scale;  // A position in the frame times this, less `shift`, is a sample's index.
  float shift;
  int lowest;
  int highest;

  GSTTORCH_PORTABLE SampleGrid(int start, int pixels, Subsampling spacing)
      : scale(spacing.shift == 0 ? 1.0F : 0.5F),
        shift(spacing.cosited ? scale / 2 : 0.5F),
        lowest(start >> spacing.shift),
        highest((start + pixels - 1) >> spacing.shift) {}

  GSTTORCH_PORTABLE Tap tap_at(float position) const {
    const float index = clamped(position * scale - shift, static_cast<float>(lowest), static_cast<float>(highest));
    const auto first = static_cast<int>(index);
    return {first, std::min(first + 1, highest), index - static_cast<float>(first)};
  }
};

// One component of the upright picture.
struct WarpedComponent {
  Homography to_frame;  // From a column and a row of the picture.
  Rect source;
  Component component;
  SampleGrid across;
  SampleGrid down;
  float padding;  // As a sample.

  GSTTORCH_PORTABLE WarpedComponent(const PixelFormat& format, int index, const Letterbox& box, Size picture,
                                    float grey)
      : source(box.source),
        component(format.components[index]),
        across(source.x, source.width, component.across),
        down(source.y, source.height, component.down),
        padding(format.from_rgb({grey, grey, grey})[index] * static_cast<float>(1 << format.unused_low_bits)) {
    const float step_x = static_cast<float>(box.target.width) / static_cast<float>(picture.width);
    const float step_y = static_cast<float>(box.target.height) / static_cast<float>(picture.height);
    const float left = static_cast<float>(box.target.x) + step_x / 2;
    const float top = static_cast<float>(box.target.y) + step_y / 2;
    const std::array<float, 9>& warp = box.warp.matrix;
    for (int i = 0; i < 9; i += 3) {
      to_frame.matrix[i] = warp[i] * step_x;
      to_frame.matrix[i + 1] = warp[i + 1] * step_y;
      to_frame.matrix[i + 2] = warp[i] * left + warp[i + 1] * top + warp[i + 2];
    }
  }

  template <Space S>
  GSTTORCH_PORTABLE float at(const Frame<S>& frame, int column, int row) const {
    const Position point = to_frame(Position{static_cast<float>(column), static_cast<float>(row)});
    // NaN counts as outside.
    const bool is_inside = point.x >= static_cast<float>(source.x) && point.x < static_cast<float>(source.right()) &&
                           point.y >= static_cast<float>(source.y) && point.y < static_cast<float>(source.bottom());
    if (!is_inside) return padding;
    return bilinear_sample(frame, component, across.tap_at(point.x), down.tap_at(point.y));
  }
};

}  // namespace gsttorch
