// The one rectangle with fractions of a pixel. It works in CUDA kernels too.
#pragma once

#include <algorithm>
#include <type_traits>

#include "engine/core/geometry.hpp"

namespace gsttorch {

struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
  bool operator==(const Box&) const = default;

  GSTTORCH_PORTABLE static Box from_xywh(float x, float y, float width, float height) {
    return {x, y, x + width, y + height};
  }

  GSTTORCH_PORTABLE float width() const { return right - left; }
  GSTTORCH_PORTABLE float height() const { return bottom - top; }
  GSTTORCH_PORTABLE float area() const { return width() * height(); }
  GSTTORCH_PORTABLE Box grown(float dx, float dy) const { return {left - dx, top - dy, right + dx, bottom + dy}; }
  GSTTORCH_PORTABLE Box shifted(float dx, float dy) const { return {left + dx, top + dy, right + dx, bottom + dy}; }

  GSTTORCH_PORTABLE float intersection_area(const Box& other) const {
    return std::max(0.0F, std::min(right, other.right) - std::max(left, other.left)) *
           std::max(0.0F, std::min(bottom, other.bottom) - std::max(top, other.top));
  }

  GSTTORCH_PORTABLE float iou(const Box& other) const {
    const float shared = intersection_area(other);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};
static_assert(std::is_trivially_copyable_v<Box>);

GSTTORCH_PORTABLE inline Box box_around(const Rect& rect) {
  return {static_cast<float>(rect.x), static_cast<float>(rect.y), static_cast<float>(rect.right()),
          static_cast<float>(rect.bottom())};
}

GSTTORCH_PORTABLE inline Box whole_box(Size frame) {
  return box_around({0, 0, frame.width, frame.height});
}

// The result has no area if the boxes do not overlap.
GSTTORCH_PORTABLE inline Box overlap_of(const Box& a, const Box& b) {
  const float left = std::max(a.left, b.left);
  const float top = std::max(a.top, b.top);
  return {left, top, std::max(left, std::min(a.right, b.right)), std::max(top, std::min(a.bottom, b.bottom))};
}

// The smallest box that contains both.
GSTTORCH_PORTABLE inline Box hull_of(const Box& a, const Box& b) {
  return {std::min(a.left, b.left), std::min(a.top, b.top), std::max(a.right, b.right), std::max(a.bottom, b.bottom)};
}

}  // namespace gsttorch
