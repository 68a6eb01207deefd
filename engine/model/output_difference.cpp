#include "engine/model/output_difference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gsttorch {

double RelativeError::spread_of(std::span<const float> values) {
  if (values.empty()) return 0;
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  double spread = 0;
  for (const float value : values) spread += std::pow(value - mean, 2) + std::pow(mean / 10, 2);
  return spread;
}

void RelativeError::add(std::span<const float> found, std::span<const float> expected) {
  if (found.size() != expected.size()) {
    squared_error_ = INFINITY;
    return;
  }
  for (std::size_t i = 0; i < found.size(); ++i)
    squared_error_ += std::pow(static_cast<double>(found[i]) - expected[i], 2);
  spread_ += spread_of(expected);
}

double RelativeError::value() const {
  return std::isfinite(squared_error_) ? std::sqrt(squared_error_ / spread_) : INFINITY;
}

double tensor_difference(const PlainTensor& found, const PlainTensor& expected) {
  RelativeError error;
  error.add(found.values, expected.values);
  return error.value();
}

bool all_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

}  // namespace gsttorch
