// Where a picture that was analysed lies in the frame that filters have made of it since.
#pragma once

#include <optional>

#include "engine/core/box.hpp"
#include "engine/core/detection.hpp"
#include "engine/core/frame.hpp"

namespace gsttorch {

// Any mix of scaling, cropping, mirroring, quarter turns and pasting.
struct PicturePlacement {
  struct Axis {
    float scale = 1;  // Negative if it is mirrored.
    float shift = 0;
    bool operator==(const Axis&) const = default;
  };

  // Of a frame in itself.
  static PicturePlacement whole(Size frame);
  // Of a whole picture that is stretched to `target`.
  static PicturePlacement scaled(Size picture, const Rect& target, Size frame);

  Size frame;
  Box area;  // What shows of the picture.
  bool transposed = false;
  Axis x;  // These two give a coordinate in the frame, from the picture's same one or, if transposed, its other.
  Axis y;
  bool known = true;  // Otherwise the picture is somewhere in `area`, and the axes are only a guess.

  bool has_moved() const { return transposed || x != Axis{} || y != Axis{}; }
  // Not clipped.
  Box map(const Box& box) const;
  // Clipped to `area`. Nothing if none of it shows.
  std::optional<Detection> map(Detection object) const;
  // After one more filter, which takes a frame of the size `input` and places it as `step` says.
  PicturePlacement then(Size input, const PicturePlacement& step) const;
};

}  // namespace gsttorch
