// How a filter moves the picture. All of an object's geometry is mapped here.
#pragma once

#include <optional>

#include "engine/core/detection.hpp"

namespace gsttorch {

// Any mix of scaling, cropping, mirroring, quarter turns and pasting into a larger frame.
struct FrameTransform {
  struct Axis {
    float scale = 1;  // Negative if the axis is mirrored.
    float shift = 0;
  };

  static FrameTransform identity(Size frame);
  // Stretches the whole input to `target`, a part of the output.
  static FrameTransform scaling(Size input, const Rect& target, Size output);

  Size input;
  Size output;
  Box visible;  // The part of the output that shows the input.
  bool transposed = false;
  Axis x;  // These two give an output coordinate from the input's same coordinate or, if transposed, its other one.
  Axis y;
  bool known = true;  // If false, the picture is somewhere in `visible`, and the axes are only a guess.

  // The result is not clipped.
  Box map(const Box& box) const;
  // The result is clipped to `visible`. It is empty if no part of the object shows.
  std::optional<Detection> map(Detection object) const;
};

}  // namespace gsttorch
