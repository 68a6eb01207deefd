// How far two runs of one model are apart. The plan's self-check uses these measures and limits.
#pragma once

#include <span>

#include "engine/core/tensor.hpp"

namespace gsttorch {

// The root-mean-square error, as a share of how much the expected values vary.
class RelativeError {
 public:
  static constexpr double kMinSpread = 1e-12;

  // The sum of squared deviations from the mean. A tenth of the mean counts too, since values may hardly vary.
  static double spread_of(std::span<const float> values);

  // Each call's values have a mean of their own.
  void add(std::span<const float> found, std::span<const float> expected);
  // Infinite if a value was not finite, or if two sizes differed.
  double value() const;

 private:
  double squared_error_ = 0;
  double spread_ = kMinSpread;
};

// The RelativeError of all values, for a tensor of any rank.
double tensor_difference(const PlainTensor& found, const PlainTensor& expected);

bool all_finite(std::span<const float> values);

// The difference that another order of summation explains, at fp32.
inline constexpr double kReorderingDifference = 0.005;

// The difference that fp16 explains.
inline constexpr double kRoundingDifference = 0.05;

// Some models magnify any rounding, such as those that pick their best queries. The plan of such a model is right if it
// is about as far off as LibTorch is at fp16.
constexpr double allowed_beside(double libtorch_difference) {
  return 2 * libtorch_difference;
}

}  // namespace gsttorch
