// What torchclassify does with each frame. The streaming thread chooses the crops, and the source task counts the votes
// and attaches the answers.
#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/tasks/classify/questions.hpp"
#include "gst/base/filter_element.hpp"
#include "gst/base/inference/processor.hpp"
#include "gst/base/inference/within_guard.hpp"
#include "gst/classify/settings.hpp"

namespace gsttorch {

// What the model's attributes are called, and their labels.
std::shared_ptr<const ClassifyConfig> classify_config(const Stream& stream, const std::any& options);

class ClassifyProcessor final : public FrameProcessor {
 public:
  ClassifyProcessor(const FilterElement& element, const Settings<ClassifySettings>& settings);

  const InferenceSettings& settings() const override { return current_; }
  void begin_frame(Stream& stream, const ArrivingFrame& frame) override;
  void model_changed(LoadedModel& model) override;
  bool can_infer(GstBuffer* buffer, const VideoFormat& format) override;
  std::span<const View> regions(GstBuffer* buffer, const VideoFormat& format) override;
  Completion completion() override;
  OutputItems pass_event(EventPtr event) override;

 private:
  void adopt(const Stream& stream, const ModelSpec& spec);
  void apply(ClassifySettings settings);
  void require_free_name(const std::vector<Attribute>& attributes);

  const FilterElement& element_;
  const Settings<ClassifySettings>& settings_;
  ClassifySettings current_;
  const ModelSpec first_spec_;
  WithinGuard guard_;

  // Only the streaming thread uses these.
  std::uint64_t seen_settings_ = 0;
  Questioner::Rules rules_;
  Questioner questioner_;
  FrameAnalysis analysis_;
  Questions questions_;
  std::vector<View> views_;
  bool has_checked_name_ = false;
  bool warned_of_cap_ = false;
};

}  // namespace gsttorch
