// Checks that something upstream reports the classes in an element's `within`.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "engine/core/frame_analysis.hpp"
#include "engine/labels/class_choice.hpp"
#include "gst/base/filter_element.hpp"

namespace gsttorch {

// Our own detectors say what they report, so a mistake is found on the first frame. An application or another vendor's
// element cannot be asked, and may attach nothing for as long as the scene is empty.
class WithinGuard {
 public:
  explicit WithinGuard(const FilterElement& element) : element_(element) {}

  // The streaming thread calls all but note_event().

  // The last value of the property that was accepted.
  const ClassChoice& choice() const { return choice_; }
  // Whether follow() needs each frame, although the property has not changed.
  bool awaits_results() const { return !has_had_results_; }
  // Takes the property's value for a frame. After the first frame, a wrong change is refused with a warning.
  void follow(const std::string& within, const FrameAnalysis& analysis);
  // Call this for each frame to make crops of. Throws Error if the first value was wrong.
  void check(const FrameAnalysis& analysis);
  // Posts an error if the stream ends, and no frame has had a detector's results. The event must pass even so.
  void note_event(GstEvent* event) const noexcept;

 private:
  void ask_detectors(const std::string& within, const FrameAnalysis& analysis);
  void watch_detectors(const FrameAnalysis& analysis);
  void watch_foreign_objects(const FrameAnalysis& analysis);

  const FilterElement& element_;
  std::string wanted_;  // The property's value.
  std::string within_;  // The text of `choice_`.
  ClassChoice choice_;
  bool has_begun_ = false;
  bool has_asked_ = false;
  bool watches_spelling_ = false;
  std::vector<Vocabulary> detectors_;                            // Their last answer.
  std::vector<std::shared_ptr<const Vocabulary>> vocabularies_;  // Those of the last frame.
  std::atomic<bool> has_had_results_{false};
  std::atomic<int> bare_frames_{0};  // Those in which `within` had no results to choose from.
};

}  // namespace gsttorch
