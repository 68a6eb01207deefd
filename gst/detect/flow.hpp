// torchdetect from its start to its stop. Upstream's thread submits frames; the source pad's task collects
// them in order and pushes them.
//
// Lock order: a pad's stream lock, then any one of the other locks. That of late frames comes before the scheduler's.
#pragma once

#include <atomic>

#include "engine/inference/latency_allowance.hpp"
#include "gst/base/box_painter.hpp"
#include "gst/base/element.hpp"
#include "gst/base/redaction_query.hpp"
#include "gst/detect/fifo.hpp"
#include "gst/detect/late_frames.hpp"
#include "gst/detect/lookahead.hpp"
#include "gst/detect/report.hpp"
#include "gst/detect/settings.hpp"
#include "gst/detect/stats_timer.hpp"

namespace gsttorch {

class DetectFlow {
 public:
  // Loads the model or joins it, and says so on the bus. Throws.
  DetectFlow(const Element& element, const Settings<DetectSettings>& settings);

  const std::shared_ptr<Report>& report() const { return report_; }

  // For upstream's streaming thread.
  GstFlowReturn submit(BufferPtr buffer, const std::shared_ptr<const VideoFormat>& format);
  bool enqueue(EventPtr event);
  // Waits until all that came before has left. False if flushing.
  bool drain();
  // Asks whether the source is live, which decides how long frames wait and how many we hold.
  void follow_source();
  int depth(const GstVideoInfo& info);

  // For any thread.
  ModelSlot& models() { return models_; }
  void start_task();
  void interrupt();
  // After interrupt(), and once downstream has been unblocked. Drops what is left.
  void pause_task();
  void stop_task();
  // After this, no thread of its own posts a message.
  void close();
  void relinked() { fifo_.relinked(); }
  Clock::duration latency() const { return models_.newest()->stream.timeout(true) + allowance_.value(); }

 private:
  std::shared_ptr<LoadedModel> fed() const;
  void follow_model();
  void configure_stream();
  void follow_settings();
  void follow_redaction();
  void choose_classes(const DetectSettings& settings);
  std::optional<JobResult> collect(const PendingFrame& frame, const std::shared_ptr<LoadedModel>& model,
                                   const Stream::Ticket& ticket);
  void begin_inference_somewhere(PendingFrame& frame);
  void begin_inference(PendingFrame& frame);
  void drop_unsent();
  void serve_one();
  void forward(EventPtr event);
  void send(Lookahead::Ready ready);
  void finish(std::unique_ptr<PendingFrame> frame);
  void give_up_on(std::unique_ptr<PendingFrame> frame, Clock::duration waited);
  Lookahead::Ready annotate(BufferPtr buffer, const PendingFrame& frame, std::optional<JobResult>& result);
  void account_for(const PendingFrame& frame, const std::optional<JobResult>& result, Clock::duration output);
  Clock::duration planned_wait(const GstVideoInfo& info) const;
  void let_held_frames_go();
  int room(const GstVideoInfo& info);

  const Element& element_;
  const Settings<DetectSettings>& settings_;
  std::uint64_t seen_settings_ = 0;
  std::shared_ptr<Report> report_ = std::make_shared<Report>();
  ModelSlot models_;
  mutable std::mutex fed_mutex_;
  std::shared_ptr<LoadedModel> fed_;  // Where frames go. Upstream's thread alone changes it, and so reads it freely.
  Fifo fifo_;
  LateFrames late_;
  std::atomic<bool> live_{false};
  std::atomic<bool> told_upstream_{false};  // That downstream has refused a frame.
  std::atomic<bool> failed_{false};         // Both threads may meet one fault, which is told once.
  LatencyAllowance allowance_;

  // Upstream's own.
  DetectSettings current_;
  ClassChoice classes_;
  Orientation orientation_;
  int since_inferred_ = 0;
  RedactionNeeds redaction_;
  int frames_until_redaction_query_ = 0;
  bool warned_of_context_ = false;

  // The task's own.
  BoxPainter painter_;
  Lookahead lookahead_;
  bool warned_of_overload_ = false;
  bool warned_of_memory_ = false;
  bool warned_of_cap_ = false;
  bool warned_of_queues_ = false;

  std::optional<StatsTimer> stats_timer_;
};

}  // namespace gsttorch
