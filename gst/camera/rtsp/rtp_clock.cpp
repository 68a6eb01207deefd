#include "gst/camera/rtsp/rtp_clock.hpp"

#include <algorithm>
#include <utility>

namespace gsttorch::camera {
namespace {

using namespace std::chrono_literals;

// Errors within these limits are not corrected. An early frame only waits longer in a sink, but a late one may be
// dropped.
constexpr Time kHarmlessLateness = 10ms;
constexpr Time kHarmlessLead = 100ms;
// A lead up to this is corrected slowly enough not to distort measured speeds. A longer one comes from a server's
// buffered frames.
constexpr Time kSmallLead = 400ms;
constexpr Time kOrdinaryJitter = 200ms;
// A frame from further in the future means that the camera's clock has jumped.
constexpr Time kMaxAhead = 1s;
constexpr Time kMaxFirstGroup = 4s;

Time scaled(Time time, double factor) {
  return std::chrono::round<Time>(time * factor);
}

}  // namespace

RtpClock::RtpClock(int ticks_per_second, Time latency)
    : ticks_per_second_(std::max(ticks_per_second, 1)), max_lateness_(std::max(latency, kOrdinaryJitter)) {}

Time RtpClock::timestamp_for(std::uint32_t ticks, bool ends_frame, Time arrival) {
  const bool begins_frame = std::exchange(is_frame_over_, ends_frame);
  const std::optional<std::uint32_t> last = std::exchange(last_ticks_, ticks);
  if (!last) {
    anchor(Time{}, arrival, arrival);
    frame_timestamp_ = arrival;
  } else if (ticks != *last || begins_frame) {
    elapsed_ticks_ += static_cast<std::int32_t>(ticks - *last);  // RTP timestamps wrap around.
    const Time fraction = Time(1s) * (elapsed_ticks_ % ticks_per_second_) / ticks_per_second_;
    frame_timestamp_ = frame_timestamp(std::chrono::seconds(elapsed_ticks_ / ticks_per_second_) + fraction, arrival);
  }
  return frame_timestamp_;
}

Time RtpClock::frame_timestamp(Time own, Time arrival) {
  const bool has_stopped = own == leaders_[0] && arrival - leader_arrival_ > kOrdinaryJitter;
  if (own > leaders_[0]) {
    begin_group(own, arrival);
  } else if (own > leaders_[2] && !has_stopped) {
    earliest_ = std::min(earliest_, own);
    deepest_reordering_ = std::max(deepest_reordering_, leaders_[0] - own);
  } else {
    anchor(own, std::max(arrival, leader_timestamp_ + 1ms), arrival);
  }
  return leader_timestamp_ - scaled(leaders_[0] - own, rate_);
}

void RtpClock::begin_group(Time own, Time arrival) {
  update_drift(arrival);
  const Time step = own - leaders_[0];
  const Time most = correction_ < -kSmallLead ? step / 4 : step / 100;
  const Time applied = std::clamp(correction_, -most, most);
  const Time timestamp = leader_timestamp_ + step + applied;
  if (timestamp > arrival + kMaxAhead + deepest_reordering_) {
    anchor(own, std::max(arrival + deepest_reordering_, leader_timestamp_ + 1ms), arrival);
    return;
  }
  correction_ -= applied;
  rate_ = static_cast<double>((step + applied).count()) / static_cast<double>(step.count());
  leaders_ = {own, leaders_[0], leaders_[1]};
  leader_timestamp_ = timestamp;
  leader_arrival_ = arrival;
  earliest_ = own;
}

// Forgets the offset between the two clocks.
void RtpClock::anchor(Time own, Time timestamp, Time arrival) {
  leaders_ = {own, own - kMaxFirstGroup, own - kMaxFirstGroup};
  leader_timestamp_ = timestamp;
  leader_arrival_ = window_start_ = arrival;
  earliest_ = own;
  rate_ = 1;
  window_groups_ = 0;
  min_delay_ = Time::max();
  correction_ = {};
}

// Measures the delay of the group that has just ended. It was sent when its earliest frame was due.
void RtpClock::update_drift(Time arrival) {
  // If the stream was joined at a frame that has leading B-frames, it would be late by their duration. None of them
  // decodes.
  if (std::exchange(is_first_group_, false)) leader_timestamp_ += leaders_[0] - earliest_;
  min_delay_ = std::min(min_delay_, leader_arrival_ - earliest_);
  if (++window_groups_ < 3 || arrival - window_start_ < 1s) return;
  const Time lateness = min_delay_ - (leader_timestamp_ - leaders_[0]);
  const bool jumps = lateness > max_lateness_;
  if (jumps) leader_timestamp_ += lateness;
  correction_ = jumps ? Time{} : lateness - std::clamp(lateness, -kHarmlessLead, kHarmlessLateness);
  window_start_ = arrival;
  window_groups_ = 0;
  min_delay_ = Time::max();
}

}  // namespace gsttorch::camera
