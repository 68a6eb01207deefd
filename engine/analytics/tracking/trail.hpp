// The evidence that there is for an object, as both tracking and counting weigh it.
#pragma once

#include <algorithm>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

// Other vendors' confidences may be unknown, which the standard entry writes as -1.
inline float usable_confidence(const Detection& object) {
  constexpr float kIfUnknown = 0.6F;
  return object.confidence > 0 ? std::min(object.confidence, 1.0F) : kIfUnknown;
}

// Where an object was before it got its id. It may have crossed a line by then.
struct Trail {
  struct Step {
    double seconds_ago = 0;
    Detection object;
  };

  Detection latest;         // With the id.
  std::vector<Step> steps;  // Oldest first.
};

}  // namespace gsttorch
