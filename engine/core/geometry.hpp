// Sizes and rectangles in whole pixels.
#pragma once

#include <cmath>

#include "engine/core/space.hpp"

namespace gsttorch {

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
  bool operator==(const Rect&) const = default;

  GSTTORCH_PORTABLE Size size() const { return {width, height}; }
  GSTTORCH_PORTABLE int right() const { return x + width; }
  GSTTORCH_PORTABLE int bottom() const { return y + height; }
  GSTTORCH_PORTABLE bool contains(int column, int row) const {
    return column >= x && column < right() && row >= y && row < bottom();
  }
  GSTTORCH_PORTABLE bool overlaps(const Rect& other) const {
    return x < other.right() && other.x < right() && y < other.bottom() && other.y < bottom();
  }
};

// Unlike std::clamp, this turns NaN into `low`.
GSTTORCH_PORTABLE inline float clamped(float value, float low, float high) {
  return fminf(fmaxf(value, low), high);
}

}  // namespace gsttorch
