// What torchdetect does with each frame: thresholds, classes and regions on the way in; metadata, drawing and the
// look-ahead for redaction on the way out.
#pragma once

#include <cstdint>
#include <memory>

#include "engine/regions/results.hpp"
#include "gst/base/box_painter.hpp"
#include "gst/base/filter_element.hpp"
#include "gst/base/inference/processor.hpp"
#include "gst/base/inference/within_guard.hpp"
#include "gst/base/redaction_query.hpp"
#include "gst/detect/lookahead.hpp"
#include "gst/detect/settings.hpp"

namespace gsttorch {

class DetectProcessor final : public FrameProcessor {
 public:
  // Throws Error.
  DetectProcessor(const FilterElement& element, const Settings<DetectSettings>& settings);

  const InferenceSettings& settings() const override { return current_; }
  void begin_frame(Stream& stream, const ArrivingFrame& frame) override;
  void model_changed(LoadedModel& model) override;
  bool can_infer(GstBuffer* buffer, const VideoFormat& format) override;
  std::span<const View> regions(GstBuffer* buffer, const VideoFormat& format) override;
  Completion completion() override;

  Clock::duration planned_hold(const GstVideoInfo& info) const override;
  Clock::duration last_hold() const override { return lookahead_.delay(); }
  std::optional<Clock::time_point> hold_deadline() const override { return lookahead_.deadline(); }
  OutputItems pass_event(EventPtr event) override;
  OutputItems release_held() override;
  void drop_held() override;

 private:
  // The settings that applied when a frame arrived.
  struct FrameOptions {
    bool overlay = false;
    Clock::duration redaction_wait{};
    std::shared_ptr<const RegionRules> rules;
  };

  void apply(DetectSettings settings, Stream& stream, bool is_new_model);
  void apply_regions(const View& picture);
  void configure(Stream& stream, const ClassChoice& classes) const;
  void poll_redaction(Stream& stream);
  OutputItems annotate(FinishedFrame frame, const DetectorFrame& submitted, const FrameOptions& options);
  OutputItems annotate_within(FinishedFrame frame, const DetectorFrame& submitted, const FrameOptions& options);
  void note_cap(GstBuffer* buffer);

  const FilterElement& element_;
  const Settings<DetectSettings>& settings_;
  RegionPlanner planner_;
  WithinGuard within_guard_;

  // Only the streaming thread uses these.
  std::uint64_t seen_settings_ = 0;
  DetectSettings current_;
  ClassChoice classes_;     // The last choice that the model accepted.
  Region region_;           // The last valid one.
  DetectSettings applied_;  // What `rules_` was last made from.
  bool has_new_settings_ = true;
  bool has_begun_ = false;
  std::shared_ptr<const RegionRules> rules_;
  Size input_;
  DetectorFrame frame_;    // The frame that is being submitted.
  FrameAnalysis earlier_;  // What upstream gave that frame. It is read only if `within` needs it.
  bool warned_of_crops_ = false;
  RedactionNeeds redaction_;
  int frames_until_redaction_query_ = 0;

  // Only the source task uses these.
  BoxPainter painter_;
  Lookahead lookahead_;
  bool warned_of_cap_ = false;
  bool warned_of_queues_ = false;
};

}  // namespace gsttorch
