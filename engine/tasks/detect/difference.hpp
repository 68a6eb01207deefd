#pragma once

#include <functional>

#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

// How far one picture's outputs are from those expected, as a share of how much those vary between candidates. Boxes
// and scores are measured apart, since their scales are, and the worse counts. Infinite if a value is not finite.
double difference(const HeadPlan& head, const std::vector<PlainTensor>& found,
                  const std::vector<PlainTensor>& expected);

// A model's outputs for the made-up picture of that number.
using Trial = std::function<std::vector<PlainTensor>(int picture)>;

// The difference on the first picture if that is no more than `enough`, and otherwise the median of several. On the odd
// picture, rounding makes a model that picks its best queries pick another. Infinite if any of them is.
double typical_difference(const HeadPlan& head, const Trial& found, const Trial& expected, double enough);

// What adding up in another order explains, at fp32.
inline constexpr double kReorderingDifference = 0.005;

// What fp16 explains.
inline constexpr double kRoundingDifference = 0.05;

// Some models magnify any rounding, as those that pick their best queries do. A plan of one is right if it is about as
// far off as LibTorch is at fp16.
constexpr double allowed_beside(double plain_difference) {
  return 2 * plain_difference;
}

}  // namespace gsttorch
