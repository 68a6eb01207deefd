#pragma once

#include <array>
#include <cmath>

#include "engine/core/homography.hpp"

namespace gsttorch {

// A box that is turned about its centre.
struct RotatedBox {
  Position centre;
  float width = 0;
  float height = 0;
  float angle = 0;  // Clockwise, in radians.
  bool operator==(const RotatedBox&) const = default;

  // Clockwise, from the corner that was the top left one before the turn.
  GSTTORCH_PORTABLE std::array<Position, 4> corners() const {
    const float cosine = cosf(angle);
    const float sine = sinf(angle);
    const auto corner = [&](float across, float down) {
      return Position{centre.x + across * width * cosine - down * height * sine,
                      centre.y + across * width * sine + down * height * cosine};
    };
    return {corner(-0.5F, -0.5F), corner(0.5F, -0.5F), corner(0.5F, 0.5F), corner(-0.5F, 0.5F)};
  }

  GSTTORCH_PORTABLE Box enclosing() const {
    const float cosine = fabsf(cosf(angle));
    const float sine = fabsf(sinf(angle));
    return Box{centre.x, centre.y, centre.x, centre.y}.grown((width * cosine + height * sine) / 2,
                                                             (width * sine + height * cosine) / 2);
  }
};

}  // namespace gsttorch
