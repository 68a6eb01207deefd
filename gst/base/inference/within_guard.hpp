// Checks that something upstream reports the classes in an element's `within`.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "engine/core/frame_analysis.hpp"
#include "gst/base/filter_element.hpp"

namespace gsttorch {

// Our own detectors say what they report, so a mistake is found on the first frame. An application or another vendor's
// element cannot be asked, and may attach nothing for as long as the scene is empty.
class WithinGuard {
 public:
  explicit WithinGuard(const FilterElement& element) : element_(element) {}

  // The streaming thread calls this for each frame that it makes crops of. Throws Error.
  void check(std::string_view within, const FrameAnalysis& analysis);
  // Any thread may call this at the end of the stream. Throws Error if no frame has had a detector's results.
  void check_at_end() const;

 private:
  void ask_detectors(const FrameAnalysis& analysis);
  void watch_foreign_objects(const FrameAnalysis& analysis);

  const FilterElement& element_;
  std::string within_;
  bool watches_spelling_ = false;
  std::atomic<int> bare_frames_{0};  // The frames without results since the start, or -1 once there are any.
};

}  // namespace gsttorch
