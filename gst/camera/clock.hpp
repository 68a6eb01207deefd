#pragma once

#include <chrono>

namespace gsttorch::camera {

// Timeouts are measured on this clock.
using Clock = std::chrono::steady_clock;
// A timestamp or a duration, in GStreamer's unit.
using Time = std::chrono::nanoseconds;

}  // namespace gsttorch::camera
