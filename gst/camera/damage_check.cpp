#include "gst/camera/damage_check.hpp"

namespace gsttorch::camera {

void DamageCheck::restart() {
  // We join a camera in mid-stream, where the frames after a key frame may refer to frames before it.
  constexpr int kMaxReorderedFrames = 20;
  settling_frames_ = is_file_ ? 1 : kMaxReorderedFrames;
  expected_ = GST_CLOCK_TIME_NONE;
}

bool DamageCheck::note_frame(GstBuffer* frame) {
  // With intra refresh instead of key frames, the picture takes many frames to become whole.
  const bool is_whole = !GST_BUFFER_FLAG_IS_SET(frame, GST_BUFFER_FLAG_CORRUPTED);
  has_whole_frame_ = has_whole_frame_ || is_whole;
  bool shows_loss = false;
  if (settling_frames_ > 0) {
    --settling_frames_;
  } else if (has_whole_frame_) {
    // A decoder marks the frame after one that it could not decode as a discontinuity.
    shows_loss = !is_whole || GST_BUFFER_IS_DISCONT(frame) || skips_to(frame->pts, GST_SECOND / 2);
  }
  if (shows_loss) has_lost_frames_ = true;
  const bool is_timed = GST_BUFFER_PTS_IS_VALID(frame) && GST_BUFFER_DURATION_IS_VALID(frame);
  expected_ = is_timed ? frame->pts + frame->duration : GST_CLOCK_TIME_NONE;
  return !shows_loss;
}

void DamageCheck::note_end(const GstSegment& segment) {
  // The duration may be that of the audio, which often lasts a little longer.
  if (skips_to(GST_CLOCK_TIME_IS_VALID(segment.stop) ? segment.stop : segment.duration, GST_SECOND)) {
    is_cut_short_ = true;
  }
}

bool DamageCheck::skips_to(GstClockTime time, GstClockTime tolerance) const {
  return is_file_ && GST_CLOCK_TIME_IS_VALID(time) && GST_CLOCK_TIME_IS_VALID(expected_) &&
         time > expected_ + tolerance;
}

}  // namespace gsttorch::camera
