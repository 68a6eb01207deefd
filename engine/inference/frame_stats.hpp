#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <mutex>

#include "engine/inference/job.hpp"

namespace gsttorch {

// Counts a stream's frames, in bounded memory. Thread-safe.
class FrameStats {
 public:
  // The time that a frame took to be mapped or uploaded, to wait for its batch, in that batch, and to get its
  // metadata and drawing.
  using Stages = std::array<Clock::duration, 4>;

  struct Summary {
    std::uint64_t inferred = 0;
    std::uint64_t skipped = 0;
    std::uint64_t overloaded = 0;  // The skipped frames that would have exceeded max-latency.
    double mean_batch = 0;
    // Over the latest kWindow inferred frames.
    double median_ms = 0;
    double p95_ms = 0;
    double p99_ms = 0;
    std::array<double, 4> mean_stage_ms{};
    // Frames a second, over the last kRateSpan.
    double frame_rate = 0;
    double inference_rate = 0;
    std::uint64_t partial = 0;  // The inferred frames of which some regions would have exceeded max-latency.
  };
  static constexpr std::size_t kWindow = 1024;
  static constexpr std::chrono::seconds kRateSpan{5};

  // `batch` is 0 for a frame without regions. Such a frame does not count towards the mean batch.
  void count_inferred(int batch, const Stages& stages, Clock::time_point now = Clock::now());
  // For a frame that also counts as inferred.
  void count_partial();
  void count_skipped(bool overloaded, Clock::time_point now = Clock::now());
  Summary summary(Clock::time_point now = Clock::now()) const;

 private:
  struct Checkpoint {
    Clock::time_point time;
    std::uint64_t frames = 0;
    std::uint64_t inferred = 0;
  };

  void checkpoint_unlocked(Clock::time_point now);

  mutable std::mutex mutex_;
  std::uint64_t inferred_ = 0;
  std::uint64_t skipped_ = 0;
  std::uint64_t overloaded_ = 0;
  std::uint64_t partial_ = 0;
  std::uint64_t batched_ = 0;  // The inferred frames that were in a batch.
  double batches_ = 0;         // Each frame counts for its share of its batch.
  std::deque<Stages> latest_;
  std::deque<Checkpoint> checkpoints_;  // Recent counts, from which the rates are computed.
};

}  // namespace gsttorch
