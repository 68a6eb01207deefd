#pragma once

#include <algorithm>

#include "engine/core/detection.hpp"

namespace gsttorch {

// The weight of a detection in tracking and counting. Another vendor's confidence may be unknown, which the standard
// entry writes as -1.
inline float usable_confidence(const Detection& object) {
  constexpr float kIfUnknown = 0.6F;
  return object.confidence > 0 ? std::min(object.confidence, 1.0F) : kIfUnknown;
}

}  // namespace gsttorch
