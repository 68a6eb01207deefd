#pragma once

#include <algorithm>

namespace gsttorch {

// By its edges.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return width() * height(); }
  Box grown(float across, float down) const { return {left - across, top - down, right + across, bottom + down}; }

  float shared_area(const Box& other) const {
    return std::max(0.0F, std::min(right, other.right) - std::max(left, other.left)) *
           std::max(0.0F, std::min(bottom, other.bottom) - std::max(top, other.top));
  }

  float iou(const Box& other) const {
    const float shared = shared_area(other);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};

}  // namespace gsttorch
