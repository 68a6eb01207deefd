#pragma once

#include <algorithm>
#include <any>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/inference/registry.hpp"
#include "engine/labels/labels_file.hpp"

namespace gsttorch {

struct JobResult {
  // One for each region, in their order, with coordinates in pixels of the frame. A region that was dropped because the
  // job expired has the kind `skipped`.
  std::vector<FrameAnalysis> regions;
  bool expired = false;  // Some regions or all were dropped.
  JobTiming timing;
  std::optional<GpuMemoryShortage> shortage;  // Set if a batch had to be split.

  // How many regions have results. They are the first ones.
  std::size_t inferred() const { return std::ranges::count(regions, ObjectSource::inferred, &FrameAnalysis::source); }
};

// One element's handle on a shared model, with its own labels and options. Thread-safe.
class Stream {
 public:
  using Ticket = std::unique_ptr<Scheduler::Ticket>;

  // Without a `labels_file` the model's own names stay. Without a `timeout` it is automatic. Throws Error.
  Stream(ModelLease lease, const std::optional<LabelsFile>& labels_file, std::optional<Clock::duration> timeout);

  const ModelLease& lease() const { return lease_; }
  const Model& model() const { return lease_.shared->model(); }
  Scheduler::Queue& queue() { return queue_; }

  // A live stream's jobs expire if they cannot end within `max_latency`. A file's jobs never expire.
  void set_live(bool live, std::optional<Clock::duration> max_latency);
  // The longest that a frame waits for a batch to fill.
  Clock::duration timeout(bool live) const;

  // Sets the task's options, such as DetectOptions, for frames submitted from now on. If it throws Error, nothing
  // changes.
  void configure(const std::any& options);

  const std::vector<std::string>& labels() const { return labels_; }
  // The labels, and which of them the current options report.
  std::shared_ptr<const Vocabulary> vocabulary() const { return config()->vocabulary; }

  // Submits one job for any number of regions, each of which must lie within the frame and have an area. The frame is
  // uploaded at most once. It must stay unchanged for as long as the ticket lives, and the stream must outlive both.
  Ticket submit(const HostFrame& frame, std::span<const View> regions);
  Ticket submit(const DeviceFrame& frame, std::span<const View> regions, StreamHandle producer);
  // Runs again all regions of a job that has ended on a stream with the same model file and device.
  Ticket repeat(const Job& ended);
  // The same for a job that has ended on another device, which is why the frame must be given again.
  Ticket repeat(const Job& ended, const HostFrame& frame);

  // Waits for the ticket's job and takes its results, so call it once. Nothing if the job was cancelled. Throws if any
  // region failed.
  std::optional<JobResult> collect(const Ticket& ticket) const;
  // Takes the results that an overdue job has so far, in place of collect(). It does not wait.
  JobResult collect_finished(const Ticket& ticket) const;

 private:
  BatchRules rules(bool live, std::optional<Clock::duration> max_latency = {}) const {
    return {lease_.readiness.batch, timeout(live), live, live ? max_latency : std::nullopt};
  }
  std::shared_ptr<const TaskConfig> config() const;
  Job make_job(Size frame, std::span<const View> regions) const;
  std::vector<FrameAnalysis> take_results(Job& job, std::ptrdiff_t inferred) const;
  Ticket resubmit(const Job& ended, JobSource source);
  JobSource in_model_colours(JobSource source) const;

  const ModelLease lease_;
  const std::vector<std::string> labels_;
  const std::optional<Clock::duration> timeout_;
  Scheduler::Queue queue_;
  mutable std::mutex config_mutex_;
  std::shared_ptr<const TaskConfig> config_;
};

}  // namespace gsttorch
