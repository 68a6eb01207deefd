#include "gst/files/loss_check.hpp"

#include <algorithm>
#include <utility>

#include "gst/files/container.hpp"

namespace gsttorch::files {

// The packets of an MPEG program stream are not frames, and most have no time.
LossCheck::LossCheck(std::string_view container)
    : is_matroska_(is_matroska(container)),
      may_begin_anywhere_(container == "video/mpegts"),
      has_timed_frames_(container != "video/mpeg") {}

void LossCheck::note_packet(GstBuffer* packet, bool is_video) {
  constexpr gsize kLargestPlaceholder = 16;  // MPEG-4 has frames that only say that nothing has changed.
  const GstClockTime time = GST_BUFFER_PTS_IS_VALID(packet) ? packet->pts : packet->dts;
  if (!GST_CLOCK_TIME_IS_VALID(time)) return;
  const std::scoped_lock lock(mutex_);
  last_packet_end_ = std::max(last_packet_end_, time + (GST_BUFFER_DURATION_IS_VALID(packet) ? packet->duration : 0));
  if (is_video && has_timed_frames_ && gst_buffer_get_size(packet) > kLargestPlaceholder) coded_.insert(time);
}

void LossCheck::note_segment(GstEvent* event) {
  const std::scoped_lock lock(mutex_);
  gst_event_copy_segment(event, &segment_);
  follows_frame_ = false;
  // The first few frames may refer to some that were cut off on purpose.
  const bool is_first = !due_ && !may_begin_anywhere_;
  due_ = is_first ? segment_.start + GST_SECOND / 4 : GST_CLOCK_TIME_NONE;
}

bool LossCheck::has_coded_frame_before(GstClockTime time) const {
  const auto next = coded_.lower_bound(due_.value_or(GST_CLOCK_TIME_NONE));
  return next != coded_.end() && *next < time;
}

void LossCheck::note_frame(GstBuffer* frame) {
  const std::scoped_lock lock(mutex_);
  const bool is_after_break = std::exchange(follows_frame_, true) && GST_BUFFER_IS_DISCONT(frame);
  if (is_after_break || GST_BUFFER_FLAG_IS_SET(frame, GST_BUFFER_FLAG_CORRUPTED)) has_losses_ = true;
  if (!GST_BUFFER_PTS_IS_VALID(frame)) {
    due_ = GST_CLOCK_TIME_NONE;
    return;
  }
  const GstClockTime rounding = frame->duration / 4;
  if (has_coded_frame_before(frame->pts - std::min(frame->pts, rounding))) has_losses_ = true;
  coded_.erase(coded_.begin(), coded_.upper_bound(frame->pts));
  due_ = frame->pts + frame->duration - rounding;
}

void LossCheck::note_damage() {
  const std::scoped_lock lock(mutex_);
  has_losses_ = true;
}

bool LossCheck::has_losses() const {
  const std::scoped_lock lock(mutex_);
  // matroskademux ends without an error if it finds nothing valid after the damage.
  const bool ends_early = is_matroska_ && GST_CLOCK_TIME_IS_VALID(segment_.duration) &&
                          last_packet_end_ + GST_SECOND / 2 < segment_.duration;
  // Frames past the end of an edit list are not meant to come out.
  return has_losses_ || ends_early ||
         has_coded_frame_before(segment_.stop - std::min<GstClockTime>(segment_.stop, GST_MSECOND));
}

}  // namespace gsttorch::files
