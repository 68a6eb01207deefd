// Follows a video's decoded frames, to find the place of each.
#pragma once

#include <gst/gst.h>

#include <optional>
#include <string_view>

namespace gsttorch::files {

class FrameTiming {
 public:
  // `container` is a media type.
  explicit FrameTiming(std::string_view container);

  void note_rate(int frames, int seconds);
  void note_segment(GstEvent* event);
  // Gives the place that a player shows for the frame, if it has a timestamp. Its own times are mended first.
  std::optional<GstClockTime> note_frame(GstBuffer* frame);

 private:
  bool is_mp4_;
  bool is_avi_;
  GstSegment segment_{};
  GstClockTime nominal_duration_ = GST_SECOND / 25;
  GstClockTime last_end_ = 0;
};

}  // namespace gsttorch::files
