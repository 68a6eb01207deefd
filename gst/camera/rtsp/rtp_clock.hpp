// Turns a camera's RTP times into running times. Reads no clock.
#pragma once

#include <array>
#include <cstdint>

#include "gst/camera/timeline.hpp"

namespace gsttorch::camera {

// Frames keep the camera's own spacing, whatever the network does to them. Times of arrival only correct its drift.
// GStreamer's jitter buffer does the same job, but takes B-frames for a clock that runs backwards.
//
// A group is a frame that is later than all before it, and the B-frames that follow it and are shown before it.
class RtpClock {
 public:
  // Frames that stay later than `latency` make the times jump ahead.
  RtpClock(int ticks_per_second, Time latency);

  // For each packet, in the order of sending.
  Time place(std::uint32_t ticks, bool ends_frame, Time arrival);

 private:
  Time place_frame(Time own, Time arrival);
  void begin_group(Time own, Time arrival);
  void anchor(Time own, Time placed, Time arrival);
  void review(Time arrival);

  int ticks_per_second_;
  Time most_late_;
  std::optional<std::uint32_t> last_ticks_;
  std::int64_t elapsed_ticks_ = 0;
  bool is_frame_over_ = false;
  Time frame_placed_{};

  std::array<Time, 3> leaders_{};  // The camera's times of the last groups' first frames, newest first.
  Time leader_placed_{};
  Time leader_arrival_{};
  Time earliest_{};  // In the group.
  double pace_ = 1;  // Of the group's times, against the camera's.
  Time deepest_reordering_{};
  bool is_first_group_ = true;

  // A span is the groups of about a second. The one that came soonest tells how the two clocks stand.
  Time span_began_{};
  int span_groups_ = 0;
  Time least_delay_ = Time::max();
  Time correction_{};  // Still to be worked in.
};

}  // namespace gsttorch::camera
