#include "gst/base/inference/within_guard.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/messages.hpp"
#include "gst/base/upstream.hpp"
#include "gst/detect/class_query.hpp"

namespace gsttorch {
namespace {

constexpr int kBareFramesBeforeWarning = 25;
constexpr const char* kNoDetectorUpstream =
    "within= needs objects, and no detector is upstream. Put torchdetect before this element, or unset within= to "
    "run the model on whole frames.";

// An element that is neither GStreamer's nor ours may be a detector.
bool has_other_vendors_element(GstPad* sink_pad) {
  return std::ranges::any_of(elements_upstream(sink_pad), [](const ObjectPtr<GstElement>& element) {
    GstElementFactory* factory = gst_element_get_factory(element.get());
    const ObjectPtr<GstPlugin> plugin(factory != nullptr ? gst_plugin_feature_get_plugin(GST_PLUGIN_FEATURE(factory))
                                                         : nullptr);
    return plugin && !std::string_view(gst_plugin_get_source(plugin.get())).starts_with("gst");
  });
}

std::string advice_on_within(const ClassChoice& entry, const std::vector<Vocabulary>& detectors) {
  constexpr std::size_t kListed = 10;
  std::vector<std::string> reported;
  std::string suggestion;
  for (const Vocabulary& detector : detectors) {
    const Vocabulary all{detector.labels, ClassChoice().mask(detector.labels)};
    if (entry.is_reported_by(std::vector{&all})) return "torchdetect leaves it out. Add it to that element's classes=.";
    for (std::size_t id = 0; id < detector.labels.size(); ++id) {
      if (detector.wanted[id] == 0) continue;
      const std::string& label = detector.labels[id];
      if (suggestion.empty() && entry.misspelling_of(label)) suggestion = concat("Did you mean \"", label, "\"? ");
      reported.push_back(concat('"', label, '"'));
    }
  }
  const std::size_t more = reported.size() - std::min(reported.size(), kListed);
  reported.resize(reported.size() - more);
  return concat(suggestion, "Set within= to any of ", join(reported, ", "),
                more > 0 ? concat(" and ", more, " more") : "",
                ", or put a torchdetect that finds it before this element.");
}

}  // namespace

void WithinGuard::check(std::string_view within, const FrameAnalysis& analysis) {
  if (within != within_) {
    within_ = within;
    ask_detectors(analysis);
  }
  if (watches_spelling_) watch_foreign_objects(analysis);
  if (bare_frames_ < 0) return;
  if (analysis.source != ObjectSource::none || !analysis.objects.empty()) {
    bare_frames_ = -1;
  } else if (bare_frames_ <= kBareFramesBeforeWarning && ++bare_frames_ == kBareFramesBeforeWarning) {
    post_warning(element_.self(),
                 "No frame has had objects so far, so within= selects nothing. Check that a detector is upstream.");
  }
}

void WithinGuard::ask_detectors(const FrameAnalysis& analysis) {
  const std::vector<Vocabulary> detectors = query_classes(element_.sink_pad());
  watches_spelling_ = detectors.empty() || has_other_vendors_element(element_.sink_pad());
  if (!detectors.empty()) bare_frames_ = -1;
  if (watches_spelling_) return;
  std::vector<const Vocabulary*> asked(detectors.size());
  std::ranges::transform(detectors, asked.begin(), [](const Vocabulary& detector) { return &detector; });
  for (const std::string& name : split(within_, ',')) {
    const ClassChoice entry(name);
    const auto is_one = [&](const Detection& object) { return entry.includes(object); };
    if (entry.is_reported_by(asked) || std::ranges::any_of(analysis.objects, is_one)) continue;
    throw Error(Error::Kind::bad_setting, concat("within= has \"", name, "\", which no detector upstream reports. ",
                                                 advice_on_within(entry, detectors)));
  }
}

void WithinGuard::watch_foreign_objects(const FrameAnalysis& analysis) {
  const ClassChoice within(within_);
  for (const Detection& object : analysis.objects) {
    const bool matches = within.includes(object);
    const std::optional<std::string> entry = matches ? std::nullopt : within.misspelling_of(object.label);
    if (entry) {
      post_warning(element_.self(), concat("within= has \"", *entry, "\", but the objects are named \"", object.label,
                                           "\". Check its spelling."));
    }
    if (matches || entry) {
      watches_spelling_ = false;
      return;
    }
  }
}

void WithinGuard::check_at_end() const {
  if (bare_frames_ > 0 && !has_other_vendors_element(element_.sink_pad()))
    throw Error(Error::Kind::bad_setting, kNoDetectorUpstream);
}

}  // namespace gsttorch
