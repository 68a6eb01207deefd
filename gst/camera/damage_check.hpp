// Detects damage that demuxers and decoders do not report.
#pragma once

#include <gst/gst.h>

#include <atomic>

namespace gsttorch::camera {

// Follows the decoded frames of one connection, in their thread. Any thread may read the findings.
class DamageCheck {
 public:
  // A camera may leave gaps between its frames, and has no length.
  explicit DamageCheck(bool is_file) : is_file_(is_file) {}

  // Call this before a discontinuity that is not damage.
  void restart();
  // Returns false if the frame is damaged or follows a loss.
  bool note_frame(GstBuffer* frame);
  void note_end(const GstSegment& segment);

  bool has_lost_frames() const { return has_lost_frames_; }
  bool is_cut_short() const { return is_cut_short_; }

 private:
  bool skips_to(GstClockTime time, GstClockTime tolerance) const;

  bool is_file_;
  int settling_frames_ = 0;
  bool has_whole_frame_ = false;
  GstClockTime expected_ = GST_CLOCK_TIME_NONE;
  std::atomic<bool> has_lost_frames_{false};
  std::atomic<bool> is_cut_short_{false};
};

}  // namespace gsttorch::camera
