#include "gst/camera/decoder_startup.hpp"

#include <utility>

#include "gst/camera/backlog.hpp"
#include "gst/camera/clock.hpp"

namespace gsttorch::camera {

void DecoderStartup::acquire_slot() {
  if (std::exchange(has_had_slot_, true)) return;
  const Clock::time_point joined = Clock::now();
  slot_.acquire();
  has_waited_long_ = Clock::now() - joined > 2 * DecoderInitSlot::kMaxHoldTime;
}

bool DecoderStartup::accept_caps() {
  acquire_slot();
  return !is_cancelled_;
}

bool DecoderStartup::accept_coded_frame(GstBuffer* coded, GstElement* backlog) {
  acquire_slot();
  if (is_cancelled_) return false;
  if (++coded_frames_ == 1) {
    if (has_waited_long_ && backlog != nullptr && is_backed_up(backlog)) {
      last_stale_frame_ = 1 + frames_in(backlog);
      awaits_key_frame_ = true;
      first_fresh_time_ = GST_CLOCK_TIME_NONE;
    }
    return true;  // Even a stale first frame passes, since it may be the only one that describes the stream.
  }
  if (coded_frames_ == 2) slot_.release();  // The decoder may hold its first picture back.
  if (awaits_key_frame_ && coded_frames_ > last_stale_frame_ &&
      !GST_BUFFER_FLAG_IS_SET(coded, GST_BUFFER_FLAG_DELTA_UNIT)) {
    awaits_key_frame_ = false;
    first_fresh_time_ = GST_BUFFER_PTS_IS_VALID(coded) ? GST_BUFFER_PTS(coded) : 0;
  }
  return !awaits_key_frame_;
}

// Comparing times also drops the pictures of an open GOP that refer to frames before its key frame.
bool DecoderStartup::accept_decoded_frame(GstBuffer* picture) {
  if (!has_picture_.exchange(true)) slot_.release();
  if (GST_BUFFER_PTS(picture) < first_fresh_time_) return false;
  first_fresh_time_ = 0;
  return true;
}

void DecoderStartup::cancel() {
  is_cancelled_ = true;
  slot_.release();
}

}  // namespace gsttorch::camera
