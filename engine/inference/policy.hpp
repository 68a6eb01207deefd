// When a batch leaves, and what is in it: a pure function of the queues and the time.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/inference/job.hpp"

namespace gsttorch {

struct BatchRules {
  int most = 1;                          // The largest batch that the stream's jobs may be in.
  Clock::duration timeout{};             // The longest that one waits for company.
  bool live = false;                     // Its next frame is a long way off.
  std::optional<Clock::duration> bound;  // The time within which a job must end, or else be left out.
};

struct QueueState {
  BatchRules rules;
  int waiting = 0;
  Clock::time_point oldest;  // When the first waiting job came.
  bool hurried = false;      // It will send no more until a job has ended.
  std::uint64_t turn = 0;    // The number of the last batch that had one of its jobs.
};

struct BatchDecision {
  std::vector<int> take;  // For each queue, how many of its first jobs go. Empty if no batch leaves now.
  int run_size = 0;       // The size to run it at, padding included.
  std::optional<Clock::time_point> deadline;  // When to ask again, if nothing changes.
};

// `sizes` are those that the model is ready for, ascending from 1.
BatchDecision decide_batch(std::span<const QueueState> queues, std::span<const int> sizes, Clock::time_point now);

// How long a job may wait for a worker, if batches take `run_time`.
Clock::duration patience(Clock::duration bound, Clock::duration run_time);

// How long a frame may wait for a job that has started, if batches usually take `run_time`. Nothing if it must wait to
// the end, since results would otherwise hardly ever come in time.
std::optional<Clock::duration> longest_wait(const BatchRules& rules, Clock::duration run_time);

// Powers of two, and `largest`.
std::vector<int> graph_sizes(int largest);

// How many frames a stream should have under way, so that batches fill while others run.
int stream_depth(const BatchRules& rules, int streams);

}  // namespace gsttorch
