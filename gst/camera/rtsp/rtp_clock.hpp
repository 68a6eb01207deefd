// Converts a camera's RTP timestamps to running times. The caller passes in the arrival times.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "gst/camera/clock.hpp"

namespace gsttorch::camera {

// Frames keep the camera's own spacing, whatever the network does to them. Times of arrival only correct its drift.
// GStreamer's jitter buffer does the same job, but takes B-frames for a clock that runs backwards.
//
// A group is a frame that is later than all before it, and the B-frames that follow it and are shown before it.
class RtpClock {
 public:
  // Frames that stay later than `latency` make the times jump ahead.
  RtpClock(int ticks_per_second, Time latency);

  // Call this for each packet, in the order of sending.
  Time timestamp_for(std::uint32_t ticks, bool ends_frame, Time arrival);

 private:
  Time frame_timestamp(Time own, Time arrival);
  void begin_group(Time own, Time arrival);
  void anchor(Time own, Time timestamp, Time arrival);
  void update_drift(Time arrival);

  int ticks_per_second_;
  Time max_lateness_;
  std::optional<std::uint32_t> last_ticks_;
  std::int64_t elapsed_ticks_ = 0;
  bool is_frame_over_ = false;
  Time frame_timestamp_{};

  std::array<Time, 3> leaders_{};  // The camera's times of the last groups' first frames, newest first.
  Time leader_timestamp_{};
  Time leader_arrival_{};
  Time earliest_{};  // This is the earliest time in the current group.
  double rate_ = 1;  // The rate of the group's timestamps, relative to the camera's clock.
  Time deepest_reordering_{};
  bool is_first_group_ = true;

  // A window holds the groups of about a second. The group with the least delay gives the offset between the two
  // clocks.
  Time window_start_{};
  int window_groups_ = 0;
  Time min_delay_ = Time::max();
  Time correction_{};  // This part of the correction is not yet applied.
};

}  // namespace gsttorch::camera
