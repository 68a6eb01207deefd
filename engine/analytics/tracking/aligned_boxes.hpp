// Long objects that lie side by side at 45 degrees have nearly the same enclosing box. So rotated boxes are compared
// along their own axes.
#pragma once

#include <cmath>
#include <numbers>

#include "engine/analytics/tracking/truncation.hpp"
#include "engine/core/detection.hpp"

namespace gsttorch {

// The boxes in a picture that is turned so that the longer side of the first is upright.
inline BoxPair aligned(const RotatedBox& expected, const RotatedBox& seen) {
  const float turn = expected.angle + (expected.width > expected.height ? std::numbers::pi_v<float> / 2 : 0);
  const float across = seen.centre.x - expected.centre.x;
  const float down = seen.centre.y - expected.centre.y;
  const Position centre{across * std::cos(turn) + down * std::sin(turn),
                        down * std::cos(turn) - across * std::sin(turn)};
  return {RotatedBox{{}, expected.width, expected.height, expected.angle - turn}.enclosing(),
          RotatedBox{centre, seen.width, seen.height, seen.angle - turn}.enclosing()};
}

// Of two objects of one frame, for measuring their overlap.
inline BoxPair comparable_boxes(const Detection& a, const Detection& b) {
  return a.rotated && b.rotated ? aligned(*a.rotated, *b.rotated) : BoxPair{a.box, b.box};
}

}  // namespace gsttorch
