// When a batch starts, and what is in it: a pure function of the queues and the time.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/inference/job.hpp"

namespace gsttorch {

struct BatchRules {
  int max_batch = 1;                           // The largest batch that the stream's regions may be in.
  Clock::duration timeout{};                   // The longest that a job waits for a batch to fill.
  bool live = false;                           // The stream's next frame is a long way off.
  std::optional<Clock::duration> max_latency;  // A job that cannot end within this time expires.
};

struct QueueState {
  BatchRules rules;
  std::span<const int> waiting;   // For each waiting job, oldest first, how many of its regions still need a slot.
  Clock::time_point oldest;       // When the first waiting job came.
  bool idle = false;              // The stream will send no more until a job has ended.
  std::uint64_t last_served = 0;  // The number of the last batch that took the final region of one of its jobs.
};

struct BatchDecision {
  std::vector<int> take;  // For each queue, how many of its first regions go. Empty if no batch starts now.
  int run_size = 0;       // The size to run the batch at, padding included.
  std::optional<Clock::time_point> deadline;  // When to ask again, if nothing changes.
};

// Streams take turns frame by frame, however many regions a frame has. `sizes` are the batch sizes that the model is
// ready for, ascending from 1.
BatchDecision decide_batch(std::span<const QueueState> queues, std::span<const int> sizes, Clock::time_point now);

// How long a job may wait for a worker, if running it takes `run_time`.
Clock::duration max_queue_time(Clock::duration max_latency, Clock::duration run_time);

// How long a job of several batches may wait before a newer frame of its stream has a better chance to end in time.
Clock::duration max_age_at_start(Clock::duration max_latency, Clock::duration run_time, int batches);

// Whether the first stream can wait less long than the second. A frame of the second lets it in between two batches.
bool is_more_urgent(const BatchRules& first, const BatchRules& second);

// How long a frame may wait for a job that has started, if a batch usually takes `run_time`. Nothing if the frame
// must wait to the end, because the model is so slow that almost every result would be late.
std::optional<Clock::duration> max_result_wait(const BatchRules& rules, Clock::duration run_time);

// Powers of two, and `largest`.
std::vector<int> graph_sizes(int largest);

// How many frames a stream should have in flight, so that one batch fills while others run.
int stream_depth(const BatchRules& rules, int streams);

}  // namespace gsttorch
