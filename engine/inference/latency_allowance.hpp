#pragma once

#include <algorithm>
#include <atomic>
#include <utility>

#include "engine/inference/job.hpp"

namespace gsttorch {

// The time to promise for a frame. It rises at once, since a live sink drops late frames, and falls only after a
// quiet stretch, since each change makes the whole pipeline adjust. One thread notes, and any may read.
class LatencyAllowance {
 public:
  static constexpr int kStretch = 32;

  // Tells whether the allowance has changed.
  bool note(Clock::duration elapsed) {
    slowest_ = std::max(slowest_, elapsed);
    const bool too_low = elapsed > value();
    if (++frames_ < kStretch && !too_low) return false;
    frames_ = 0;
    const Clock::duration slowest = std::exchange(slowest_, {});
    const Clock::duration wanted = std::max<Clock::duration>(slowest + slowest / 4, kLeast);
    if (!too_low && 2 * wanted > value()) return false;
    value_ = wanted;
    return true;
  }

  Clock::duration value() const { return value_; }

 private:
  static constexpr std::chrono::milliseconds kLeast{2};

  std::atomic<Clock::duration> value_{kLeast};
  Clock::duration slowest_{};
  int frames_ = 0;
};

}  // namespace gsttorch
