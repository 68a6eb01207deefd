// Detects damage that demuxers, parsers and decoders do not report.
#pragma once

#include <gst/gst.h>

#include <mutex>
#include <optional>
#include <set>
#include <string_view>

namespace gsttorch::files {

// A gap in time does not prove a loss, since the frame rate may vary. A coded frame inside that gap does. Thread-safe.
class LossCheck {
 public:
  // `container` is a media type.
  explicit LossCheck(std::string_view container);

  // Takes each packet from the demuxer, of any track.
  void note_packet(GstBuffer* packet, bool is_video);
  // These take the decoder's output. The frame must have a duration.
  void note_segment(GstEvent* event);
  void note_frame(GstBuffer* frame);
  void note_damage();

  // Call this at the end of the file.
  bool has_losses() const;

 private:
  bool has_coded_frame_before(GstClockTime time) const;

  const bool is_matroska_;
  const bool may_begin_anywhere_;
  const bool has_timed_frames_;
  mutable std::mutex mutex_;
  GstSegment segment_{};
  std::set<GstClockTime> coded_;     // The times of the frames that have yet to come out.
  std::optional<GstClockTime> due_;  // When the next frame should begin, at the earliest.
  GstClockTime last_packet_end_ = 0;
  bool follows_frame_ = false;
  bool has_losses_ = false;
};

}  // namespace gsttorch::files
