#pragma once

#include <algorithm>
#include <cmath>

namespace gsttorch {

// The mean of two rates if they roughly agree, and otherwise less, down to 0 if their signs differ.
inline float agreed_rate(float a, float b) {
  if (a * b <= 0) return 0;
  return std::copysign(std::min(std::abs(a + b) / 2, 1.5F * std::min(std::abs(a), std::abs(b))), a);
}

}  // namespace gsttorch
