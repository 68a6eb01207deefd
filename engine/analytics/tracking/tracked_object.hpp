#pragma once

#include "engine/core/detection.hpp"

namespace gsttorch {

struct TrackedObject {
  Detection object;
  // The stamps of the frames in which it was first and last detected.
  std::uint64_t first_seen = 0;
  std::uint64_t last_seen = 0;
};

}  // namespace gsttorch
