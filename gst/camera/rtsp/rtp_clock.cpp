#include "gst/camera/rtsp/rtp_clock.hpp"

#include <algorithm>
#include <utility>

namespace gsttorch::camera {
namespace {

using namespace std::chrono_literals;

// Times within these are left alone. Early ones only wait a little longer in a sink, where late ones may be dropped.
constexpr Time kHarmlessLateness = 10ms;
constexpr Time kHarmlessLead = 100ms;
// A lead up to this is worked off too slowly to matter to a speed. A longer one comes from a server's stored frames.
constexpr Time kSmallLead = 400ms;
constexpr Time kOrdinaryJitter = 200ms;
// A frame from further in the future means that the camera's clock has jumped.
constexpr Time kMostAhead = 1s;
constexpr Time kLongestFirstGroup = 4s;

Time scaled(Time time, double factor) {
  return std::chrono::round<Time>(time * factor);
}

}  // namespace

RtpClock::RtpClock(int ticks_per_second, Time latency)
    : ticks_per_second_(std::max(ticks_per_second, 1)), most_late_(std::max(latency, kOrdinaryJitter)) {}

Time RtpClock::place(std::uint32_t ticks, bool ends_frame, Time arrival) {
  const bool begins_frame = std::exchange(is_frame_over_, ends_frame);
  const std::optional<std::uint32_t> last = std::exchange(last_ticks_, ticks);
  if (!last) {
    anchor(Time{}, arrival, arrival);
    frame_placed_ = arrival;
  } else if (ticks != *last || begins_frame) {
    elapsed_ticks_ += static_cast<std::int32_t>(ticks - *last);  // They wrap around.
    const Time fraction = Time(1s) * (elapsed_ticks_ % ticks_per_second_) / ticks_per_second_;
    frame_placed_ = place_frame(std::chrono::seconds(elapsed_ticks_ / ticks_per_second_) + fraction, arrival);
  }
  return frame_placed_;
}

Time RtpClock::place_frame(Time own, Time arrival) {
  const bool has_stopped = own == leaders_[0] && arrival - leader_arrival_ > kOrdinaryJitter;
  if (own > leaders_[0]) {
    begin_group(own, arrival);
  } else if (own > leaders_[2] && !has_stopped) {
    earliest_ = std::min(earliest_, own);
    deepest_reordering_ = std::max(deepest_reordering_, leaders_[0] - own);
  } else {
    anchor(own, std::max(arrival, leader_placed_ + 1ms), arrival);
  }
  return leader_placed_ - scaled(leaders_[0] - own, pace_);
}

void RtpClock::begin_group(Time own, Time arrival) {
  review(arrival);
  const Time step = own - leaders_[0];
  const Time most = correction_ < -kSmallLead ? step / 4 : step / 100;
  const Time worked_in = std::clamp(correction_, -most, most);
  const Time placed = leader_placed_ + step + worked_in;
  if (placed > arrival + kMostAhead + deepest_reordering_) {
    anchor(own, std::max(arrival + deepest_reordering_, leader_placed_ + 1ms), arrival);
    return;
  }
  correction_ -= worked_in;
  pace_ = static_cast<double>((step + worked_in).count()) / static_cast<double>(step.count());
  leaders_ = {own, leaders_[0], leaders_[1]};
  leader_placed_ = placed;
  leader_arrival_ = arrival;
  earliest_ = own;
}

// Forgets how the clocks stood.
void RtpClock::anchor(Time own, Time placed, Time arrival) {
  leaders_ = {own, own - kLongestFirstGroup, own - kLongestFirstGroup};
  leader_placed_ = placed;
  leader_arrival_ = span_began_ = arrival;
  earliest_ = own;
  pace_ = 1;
  span_groups_ = 0;
  least_delay_ = Time::max();
  correction_ = {};
}

// Takes in the group that has just ended. It was sent when its earliest frame was due.
void RtpClock::review(Time arrival) {
  // A stream that was joined at a frame with B-frames before it would be late by as many. None of them decodes.
  if (std::exchange(is_first_group_, false)) leader_placed_ += leaders_[0] - earliest_;
  least_delay_ = std::min(least_delay_, leader_arrival_ - earliest_);
  if (++span_groups_ < 3 || arrival - span_began_ < 1s) return;
  const Time lateness = least_delay_ - (leader_placed_ - leaders_[0]);
  const bool jumps = lateness > most_late_;
  if (jumps) leader_placed_ += lateness;
  correction_ = jumps ? Time{} : lateness - std::clamp(lateness, -kHarmlessLead, kHarmlessLateness);
  span_began_ = arrival;
  span_groups_ = 0;
  least_delay_ = Time::max();
}

}  // namespace gsttorch::camera
