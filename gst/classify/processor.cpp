#include "gst/classify/processor.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"
#include "gst/classify/attribute_query.hpp"
#include "gst/meta/metadata.hpp"

namespace gsttorch {

ClassifyProcessor::ClassifyProcessor(const FilterElement& element, const Settings<ClassifySettings>& settings)
    : element_(element),
      settings_(settings),
      current_(settings.snapshot()),
      first_spec_(current_.model_spec()),
      guard_(element) {}

std::shared_ptr<const ClassifyConfig> classify_config(const Stream& stream, const std::any& options) {
  return std::static_pointer_cast<const ClassifyConfig>(stream.model().task->configure(options, stream.labels()));
}

void ClassifyProcessor::adopt(const Stream& stream, const ModelSpec& spec) {
  const Model& model = stream.model();
  rules_.name = classify_config(stream, spec.options)->names.front();
  rules_.crops.style.output = model.task->info().output;
  rules_.crops.style.input = model.network->input_size();
  rules_.squeezes_long_lines =
      model.task->info().output == OutputKind::text && model.preprocessing.resize == Resize::letterbox_top_left;
  has_checked_name_ = false;
  questioner_ = {};
}

void ClassifyProcessor::model_changed(LoadedModel& model) {
  adopt(model.stream, model.spec);
}

void ClassifyProcessor::apply(ClassifySettings settings) {
  current_ = std::move(settings);
  rules_.crops.max_crops = current_.max_crops;
  rules_.crops.style.margin = current_.crop_margin;
  rules_.crops.style.align = current_.align;
  rules_.interval_seconds = current_.track_interval / 1000.0;
}

void ClassifyProcessor::begin_frame(Stream& stream, const ArrivingFrame& frame) {
  if (rules_.name.empty()) adopt(stream, first_spec_);
  if (std::optional<ClassifySettings> changed = settings_.if_changed(seen_settings_)) apply(std::move(*changed));
  if (frame.restarted) {
    ElementLog(element_.self()).debug("A stream or segment begins, which ends all votes");
    questioner_ = {};
  }
  questions_ = {};
  if (is_gap(frame.buffer)) return;
  analysis_ = read_analysis(frame.buffer, frame.format->size_of(frame.buffer));
  guard_.follow(current_.within, analysis_);
  rules_.crops.within = guard_.choice();
  questions_ = questioner_.begin_frame(analysis_, frame.seconds, rules_);
}

// Two of our classifiers may share a name only if they look at different objects.
void ClassifyProcessor::require_free_name(const std::vector<Attribute>& attributes) {
  if (has_checked_name_ || std::ranges::count(attributes, rules_.name, &Attribute::name) == 0) return;
  has_checked_name_ = true;
  if (std::ranges::count(query_attributes(element_.sink_pad()), rules_.name, &AttributeOffer::name) == 0) return;
  throw Error(Error::Kind::bad_setting, concat("An earlier torchclassify already gives the attribute \"", rules_.name,
                                               "\". Set attribute= to another name, so that both answers are kept."));
}

// A frame that the detector has skipped does not count against inference-interval.
bool ClassifyProcessor::can_infer(GstBuffer* /*buffer*/, const VideoFormat& /*format*/) {
  if (rules_.crops.within.is_all()) return true;
  guard_.check(analysis_);
  return analysis_.source != ObjectSource::none || !analysis_.objects.empty();
}

std::span<const View> ClassifyProcessor::regions(GstBuffer* buffer, const VideoFormat& format) {
  for (const Questions::Subject& subject : questions_.subjects)
    require_free_name(subject.object ? analysis_.objects.at(subject.index).attributes : analysis_.attributes);
  CropPlan plan = questioner_.choose_crops(questions_, analysis_, format.view_of(buffer), rules_);
  ElementLog(element_.self())
      .trace("Looking at ", plan.views.size(), " crops, for ", questions_.subjects.size(), " answers");
  if (!plan.skipped.empty() && !std::exchange(warned_of_cap_, true)) {
    post_warning(element_.self(),
                 "A frame has more objects than max-crops, so they take turns, and those without an answer are marked "
                 "as skipped. Raise max-crops to look at all of them.");
  }
  views_ = std::move(plan.views);
  return views_;
}

Completion ClassifyProcessor::completion() {
  return [questions = std::exchange(questions_, {})](FinishedFrame frame) {
    if (!questions.subjects.empty()) {
      const std::span<FrameAnalysis> looks =
          frame.result != nullptr ? frame.result->regions : std::span<FrameAnalysis>();
      update_analysis(frame.buffer.get(), frame.format->size_of(frame.buffer.get()),
                      [&](FrameAnalysis& analysis) { attach_answers(questions, looks, analysis); });
    }
    OutputItems items;
    items.emplace_back(std::move(frame.buffer));
    return items;
  };
}

OutputItems ClassifyProcessor::pass_event(EventPtr event) {
  guard_.note_event(event.get());
  return FrameProcessor::pass_event(std::move(event));
}

}  // namespace gsttorch
