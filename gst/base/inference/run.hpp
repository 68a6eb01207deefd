// An inference element from its start to its stop. The streaming thread submits frames, and the source pad's task
// collects them in order and pushes them.
//
// Lock order: a pad's stream lock, then any one of the others. The lock of the late frames precedes the scheduler's.
#pragma once

#include <memory>
#include <optional>

#include "gst/base/inference/source_task.hpp"
#include "gst/base/inference/stats_timer.hpp"
#include "gst/base/inference/submitter.hpp"

namespace gsttorch {

class InferenceRun {
 public:
  // Loads the model, or shares one that is already loaded, and says so on the bus. Throws.
  InferenceRun(const FilterElement& element, std::unique_ptr<FrameProcessor> processor,
               std::shared_ptr<ModelSource> source);

  const std::shared_ptr<InferenceStats>& stats() const { return stats_; }
  Submitter& submitter() { return submitter_; }
  SourceTask& source_task() { return source_task_; }

  // These are for any thread.
  std::shared_ptr<LoadedModel> newest_model() const { return session_.newest(); }
  void replace_model() { session_.replace(source_); }
  void relinked() { state_.fifo.relinked(); }
  // What the element adds to a live pipeline's latency.
  Clock::duration latency() const;
  // After this, neither the model's loader nor the stats timer posts a message.
  void close();

 private:
  Session::Hooks session_hooks(GstElement* element) const;

  const std::unique_ptr<FrameProcessor> processor_;
  const std::shared_ptr<ModelSource> source_;
  const std::shared_ptr<InferenceStats> stats_ = std::make_shared<InferenceStats>();
  Session session_;
  RunState state_;
  Submitter submitter_{state_};
  SourceTask source_task_{state_};
  std::optional<StatsTimer> stats_timer_;
};

}  // namespace gsttorch
