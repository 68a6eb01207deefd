// Measures the model alone: preprocessing, the network and the reading of its outputs, with no decoding of video.
#pragma once

#include <optional>

#include "apps/model/model.hpp"

namespace gsttorch::app {

struct Speed {
  double latency_ms = 0;         // The median time of a frame that runs by itself.
  double frames_per_second = 0;  // With full batches.
};

// This takes about three seconds, or a few frames of a slow model. It returns nothing if a signal interrupts it.
std::optional<Speed> measure_speed(const Model& model);

}  // namespace gsttorch::app
