#pragma once

#include "engine/core/geometry.hpp"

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

}  // namespace gsttorch
