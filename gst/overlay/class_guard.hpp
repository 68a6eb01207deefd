#pragma once

#include <algorithm>
#include <utility>

#include "engine/error.hpp"
#include "engine/text.hpp"
#include "gst/common/messages.hpp"
#include "gst/common/searches.hpp"
#include "gst/detect/class_query.hpp"

namespace gsttorch {

// Guards against a `classes` that would hide nothing, such as a misspelt one. For the streaming thread.
class ClassGuard {
 public:
  ClassGuard(GstElement* owner, GstPad* sink_pad) : owner_(owner), sink_pad_(sink_pad) {}

  const ClassChoice& classes() const { return classes_; }

  void choose(const std::string& list) {
    if (std::exchange(list_, list) == list) return;
    classes_ = ClassChoice(list);
    detectors_.reset();
    unmatched_frames_ = 0;
  }

  // Whether the detectors report every chosen class. They are asked for each frame, since a model can be replaced at
  // any time. A mistake that is there from the start throws Error.
  bool is_sound() {
    const bool first = !std::exchange(has_begun_, true);
    std::vector<Vocabulary> detectors = classes_.is_all() ? std::vector<Vocabulary>() : query_classes(sink_pad_);
    if (detectors == detectors_) return is_sound_;
    detectors_ = std::move(detectors);
    is_sound_ = false;
    try {
      classes_.require_among(*detectors_);
      is_sound_ = true;
    } catch (const Error& error) {
      if (first) throw;
      post_warning(owner_, concat(error.what(), " Until then, whole frames are hidden."));
    }
    return is_sound_;
  }

  // For each inferred frame. Those that a tracker predicts are no better than the last of these.
  void note_searches(GstBuffer* buffer) {
    searches_.clear();
    for (const Search* search : SearchMeta::all(buffer)) searches_.push_back(*search);
  }

  // Whether every chosen class was looked for there. It may not have been if one of two detectors skipped the frame, or
  // if the frame waited in a queue while a detector's classes changed.
  bool all_were_sought() const {
    std::vector<const Vocabulary*> sought;
    for (const Search& search : searches_) {
      if (search.vocabulary) sought.push_back(search.vocabulary.get());
    }
    if (classes_.is_all() || searches_.empty()) return sought.size() == searches_.size();
    return classes_.is_reported_by(sought);
  }

  // Other vendors' detectors do not list their classes, so there a mistake shows only in what they find.
  void note_objects(std::span<const Detection> objects) {
    if (unmatched_frames_ < 0 || objects.empty() || (detectors_ && !detectors_->empty())) return;
    if (std::ranges::any_of(objects, [&](const Detection& object) { return classes_.may_include(object); })) {
      unmatched_frames_ = -1;
    } else if (++unmatched_frames_ == kFramesToDoubt) {
      post_warning(owner_,
                   concat("Nothing has been hidden so far: classes=", list_, " matches none of the objects, such as \"",
                          objects.front().label, "\". Check its spelling."));
    }
  }

 private:
  static constexpr std::int64_t kFramesToDoubt = 25;

  GstElement* owner_;
  GstPad* sink_pad_;
  std::string list_;
  ClassChoice classes_;
  std::optional<std::vector<Vocabulary>> detectors_;  // As they were last checked.
  std::vector<Search> searches_;
  bool is_sound_ = false;
  bool has_begun_ = false;
  std::int64_t unmatched_frames_ = 0;  // -1 once an object has matched.
};

}  // namespace gsttorch
