// The output side of an inference element: the source pad's task. It takes frames from the FIFO in order, waits for
// their results, and pushes them downstream.
#pragma once

#include <memory>
#include <optional>

#include "gst/base/inference/late_frames.hpp"
#include "gst/base/inference/run_state.hpp"

namespace gsttorch {

// The public methods are for any thread.
class SourceTask {
 public:
  explicit SourceTask(RunState& run) : run_(run) {}

  void start();
  // Starts flushing, which unblocks the task and the streaming thread.
  void interrupt();
  // Call these after interrupt(), once downstream is unblocked too. They drop whatever has not been pushed.
  void pause();
  void stop();

  // Waits for the batches that still read frames which have already been pushed.
  void release_late_frames() { late_.release_all(); }

 private:
  void drop_unsent();
  void iterate();
  void finish(std::unique_ptr<PendingFrame> frame);
  void finish_late(std::unique_ptr<PendingFrame> frame, JobResult result, Clock::duration waited);
  OutputItems complete(BufferPtr buffer, const PendingFrame& frame, JobResult* result) const;
  void count(const PendingFrame& frame, const JobResult* result, bool has_results, Clock::duration output_time);
  void update_latency(const PendingFrame& frame, Clock::duration elapsed);
  void push(OutputItems items);
  void push_event(EventPtr event);

  RunState& run_;
  LateFrames late_;
  bool warned_of_overload_ = false;
};

}  // namespace gsttorch
