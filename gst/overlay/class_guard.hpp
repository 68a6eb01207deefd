#pragma once

#include <gst/gst.h>

#include "engine/labels/class_choice.hpp"

namespace gsttorch {

// Guards against a `classes` that would hide nothing, such as a misspelt one. For the streaming thread.
class ClassGuard {
 public:
  ClassGuard(GstElement* owner, GstPad* sink_pad) : owner_(owner), sink_pad_(sink_pad) {}

  const ClassChoice& classes() const { return classes_; }
  void choose(const std::string& list);

  // Whether the detectors report every chosen class. They are asked for each frame, since a model can be replaced at
  // any time. A mistake that is there from the start throws Error.
  bool is_valid();

  // Other vendors' detectors do not list their classes, so there a mistake shows only in what they find. Their objects
  // are hidden also if a chosen name is nearly theirs.
  bool hides(const Detection& object);
  // Warns of a choice that matches none of their objects at all.
  void note_objects(std::span<const Detection> objects);

 private:
  GstElement* owner_;
  GstPad* sink_pad_;
  std::string list_;
  ClassChoice classes_;
  std::optional<std::vector<Vocabulary>> detectors_;  // As they were last checked.
  bool is_valid_ = false;
  bool has_begun_ = false;
  bool warned_of_spelling_ = false;
  std::int64_t unmatched_frames_ = 0;  // -1 once an object has matched.
};

}  // namespace gsttorch
