#include "gst/base/inference/within_guard.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/inference/object_sources.hpp"
#include "gst/base/messages.hpp"
#include "gst/detect/class_query.hpp"

namespace gsttorch {
namespace {

constexpr int kBareFramesBeforeWarning = 25;
constexpr const char* kNoDetectorUpstream =
    "within= needs objects, and no detector is upstream. Put torchdetect before this element, or unset within= to "
    "run the model on whole frames.";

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

// Says what is wrong unless the entry stands for exactly one class that the detectors report.
std::optional<std::string> mistake_in_within(const std::string& entry, const std::vector<Vocabulary>& detectors) {
  const ClassChoice choice(entry);
  const std::vector<std::string> names = choice.names_in(detectors);
  if (choice.is_all() || names.size() == 1) return std::nullopt;
  if (names.empty()) {
    return concat("within= has \"", entry, "\", which no detector upstream reports. ",
                  detectors.empty() ? "Put torchdetect before this element." : advice_on_within(choice, detectors));
  }
  return concat("within= has \"", entry, "\", which is a different class in each of several detectors: \"",
                join(names, "\" and \""), "\". Use the name instead. If a model has only numbers, labels= names them.");
}

}  // namespace

void WithinGuard::follow(const std::string& within, const FrameAnalysis& analysis) {
  if (analysis.source != ObjectSource::none || !analysis.objects.empty()) has_had_results_ = true;
  const bool is_first = !std::exchange(has_begun_, true);
  if (within == wanted_) return;
  wanted_ = within;
  ClassChoice choice(within);
  try {
    if (!is_first && !choice.is_all()) ask_detectors(within, analysis);
  } catch (const Error& error) {
    post_warning(element_.self(), concat(error.what(), " The classes stay as they were."));
    return;
  }
  if (choice.is_all()) bare_frames_ = 0;
  within_ = within;
  choice_ = std::move(choice);
}

void WithinGuard::check(const FrameAnalysis& analysis) {
  if (!has_asked_) ask_detectors(within_, analysis);
  watch_detectors(analysis);
  if (watches_spelling_) watch_foreign_objects(analysis);
  if (has_had_results_ || bare_frames_ == kBareFramesBeforeWarning) return;
  if (++bare_frames_ == kBareFramesBeforeWarning) {
    post_warning(element_.self(),
                 "No frame has had objects so far, so within= selects nothing. Check that a detector is upstream.");
  }
}

// It changes nothing if it throws.
void WithinGuard::ask_detectors(const std::string& within, const FrameAnalysis& analysis) {
  std::vector<Vocabulary> detectors = query_classes(element_.sink_pad());
  if (detectors.empty() && !has_had_results_) {
    // A model that runs on whole frames is not stopped for objects that may never come.
    if (choice_.is_all() || !may_receive_objects(element_.sink_pad()))
      throw Error(Error::Kind::bad_setting, kNoDetectorUpstream);
  }
  const bool may_have_others = detectors.empty() || has_other_vendors_element(element_.sink_pad());
  for (const std::string& name : split(within, ',')) {
    const ClassChoice entry(name);
    const auto is_one = [&](const Detection& object) { return entry.includes(object); };
    if (entry.names_in(detectors).empty() && (may_have_others || std::ranges::any_of(analysis.objects, is_one)))
      continue;
    if (const std::optional<std::string> mistake = mistake_in_within(name, detectors))
      throw Error(Error::Kind::bad_setting, *mistake);
  }
  if (!detectors.empty()) has_had_results_ = true;
  detectors_ = std::move(detectors);
  watches_spelling_ = may_have_others;
  has_asked_ = true;
}

// A detector whose classes or model change gives its frames a new vocabulary.
void WithinGuard::watch_detectors(const FrameAnalysis& analysis) {
  std::vector<std::shared_ptr<const Vocabulary>> vocabularies;
  for (const CoverageEntry& entry : analysis.coverage) {
    if (entry.vocabulary) vocabularies.push_back(entry.vocabulary);
  }
  if (vocabularies == vocabularies_) return;
  vocabularies_ = std::move(vocabularies);
  const std::vector<Vocabulary> before = std::exchange(detectors_, query_classes(element_.sink_pad()));
  for (const std::string& name : split(within_, ',')) {
    const std::optional<std::string> mistake = mistake_in_within(name, detectors_);
    if (mistake && !mistake_in_within(name, before))
      post_warning(element_.self(), concat("A detector upstream has changed. Now ", *mistake));
  }
}

void WithinGuard::watch_foreign_objects(const FrameAnalysis& analysis) {
  for (const Detection& object : analysis.objects) {
    const bool matches = choice_.includes(object);
    const std::optional<std::string> entry = matches ? std::nullopt : choice_.misspelling_of(object.label);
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

void WithinGuard::note_event(GstEvent* event) const noexcept {
  if (GST_EVENT_TYPE(event) != GST_EVENT_EOS || has_had_results_ || bare_frames_ == 0) return;
  guarded(element_.self(), [&] {
    if (!has_other_vendors_element(element_.sink_pad())) throw Error(Error::Kind::bad_setting, kNoDetectorUpstream);
  });
}

}  // namespace gsttorch
