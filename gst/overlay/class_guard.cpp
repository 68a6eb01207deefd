#include "gst/overlay/class_guard.hpp"

#include <algorithm>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/messages.hpp"
#include "gst/detect/class_query.hpp"

namespace gsttorch {

void ClassGuard::choose(const std::string& list) {
  if (std::exchange(list_, list) == list) return;
  classes_ = ClassChoice(list);
  detectors_.reset();
  warned_of_spelling_ = false;
  unmatched_frames_ = 0;
}

bool ClassGuard::is_valid() {
  const bool first = !std::exchange(has_begun_, true);
  std::vector<Vocabulary> detectors = classes_.is_all() ? std::vector<Vocabulary>() : query_classes(sink_pad_);
  if (detectors == detectors_) return is_valid_;
  detectors_ = std::move(detectors);
  is_valid_ = false;
  try {
    classes_.require_among(*detectors_);
    is_valid_ = true;
  } catch (const Error& error) {
    if (first) throw;
    post_warning(owner_, concat(error.what(), " Until then, whole frames are hidden."));
  }
  return is_valid_;
}

bool ClassGuard::hides(const Detection& object) {
  if (classes_.may_include(object)) return true;
  const std::optional<std::string> entry = object.vocabulary ? std::nullopt : classes_.misspelling_of(object.label);
  if (entry && !std::exchange(warned_of_spelling_, true)) {
    post_warning(owner_, concat("Objects named \"", object.label, "\" are hidden, since classes= has \"", *entry,
                                "\". Check its spelling."));
  }
  return entry.has_value();
}

void ClassGuard::note_objects(std::span<const Detection> objects) {
  constexpr std::int64_t kFramesBeforeWarning = 25;
  if (unmatched_frames_ < 0 || objects.empty() || (detectors_ && !detectors_->empty())) return;
  if (std::ranges::any_of(objects, [&](const Detection& object) { return hides(object); })) {
    unmatched_frames_ = -1;
  } else if (++unmatched_frames_ == kFramesBeforeWarning) {
    post_warning(owner_,
                 concat("Nothing has been hidden so far: classes=", list_, " matches none of the objects, such as \"",
                        objects.front().label, "\". Check its spelling."));
  }
}

}  // namespace gsttorch
