#pragma once

#include <algorithm>
#include <atomic>
#include <utility>

#include "engine/inference/job.hpp"

namespace gsttorch {

// The latency to report to a live pipeline. It rises at once, since a sink drops late frames. It falls only after a
// window of fast frames, since each change makes the whole pipeline adjust. One thread writes, and any may read.
class LatencyAllowance {
 public:
  static constexpr int kWindow = 32;

  // Records a frame's latency, and returns whether the allowance has changed.
  bool note(Clock::duration elapsed) {
    slowest_ = std::max(slowest_, elapsed);
    const bool too_low = elapsed > value();
    if (++frames_ < kWindow && !too_low) return false;
    frames_ = 0;
    const Clock::duration slowest = std::exchange(slowest_, {});
    const Clock::duration wanted = std::max<Clock::duration>(slowest + slowest / 4, kMinimum);
    if (!too_low && 2 * wanted > value()) return false;
    value_ = wanted;
    return true;
  }

  Clock::duration value() const { return value_; }

 private:
  static constexpr std::chrono::milliseconds kMinimum{2};

  std::atomic<Clock::duration> value_{kMinimum};
  Clock::duration slowest_{};
  int frames_ = 0;
};

}  // namespace gsttorch
