#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "engine/inference/registry.hpp"
#include "engine/labels/class_choice.hpp"
#include "engine/labels/labels_file.hpp"

namespace gsttorch {

struct FrameResult {
  std::vector<Detection> objects;  // Best first.
  int batch = 0;
  Clock::duration elapsed{};
  Clock::duration queued{};
  bool expired = false;  // It was not inferred.
  std::string shortage;  // Of GPU memory, if its batch had to be split.
  // The objects past max-detections, best first, up to kMostDetections in all. Empty unless set_keep_surplus is on.
  std::vector<Detection> surplus;
  // Objects over the threshold may be in neither list: more were left, or a model that caps its own boxes has filled
  // every row. A model that neither ranks nor suppresses its rows has no cap.
  bool truncated = false;
};

// One element's handle on a shared detector, with its own labels and thresholds. Thread-safe.
class Stream {
 public:
  using Ticket = std::unique_ptr<Scheduler::Ticket>;

  // With no `labels_file` the model's own names stay. `timeout` is automatic if there is none. Throws Error.
  Stream(DetectorGrant grant, const std::optional<LabelsFile>& labels_file, std::optional<Clock::duration> timeout);

  const DetectorGrant& grant() const { return grant_; }
  Scheduler::Queue& queue() { return queue_; }

  // A live stream's jobs expire if they cannot end within `bound`. A file's never do.
  void set_live(bool live, std::optional<Clock::duration> bound);
  // The longest that a frame waits for others.
  Clock::duration timeout(bool live) const;

  // For frames submitted from now on. The first two throw Error, and then change nothing.
  void set_filter(const Limits& limits, const ClassChoice& classes);
  void set_limits(const Limits& limits);
  void set_keep_surplus(bool keep);

  const std::vector<std::string>& labels() const { return labels_; }
  // A byte for each label: whether it is reported.
  std::vector<std::uint8_t> wanted();

  // The frame must stay as it is for as long as the ticket lives, which is no longer than the stream.
  Ticket submit(const HostFrame& frame, const View& view);
  Ticket submit(const DeviceFrame& frame, const View& view, StreamHandle producer);
  // Runs once more a job that has ended on a stream with the same model file and device.
  Ticket repeat(const Job& ended);
  // The same for a job that has ended on another device, given its frame anew.
  Ticket repeat(const Job& ended, const HostFrame& frame);

  // Waits for the ticket's job. Nothing if it was cancelled; throws if it failed.
  std::optional<FrameResult> collect(const Ticket& ticket) const;

 private:
  BatchRules rules(bool live, std::optional<Clock::duration> bound = {}) const {
    return {grant_.readiness.batch, timeout(live), live, live ? bound : std::nullopt};
  }
  Ticket submit(JobSource source, const View& view);
  Ticket repeat(const Job& ended, JobSource source);
  JobSource as_model_sees_it(JobSource source) const;
  void replace_filter_unlocked(Limits limits, std::vector<std::uint8_t> wanted);

  const DetectorGrant grant_;
  const std::vector<std::string> labels_;
  const std::optional<Clock::duration> timeout_;
  Scheduler::Queue queue_;
  std::mutex filter_mutex_;
  std::shared_ptr<const Filter> filter_;
  bool keep_surplus_ = false;
};

}  // namespace gsttorch
