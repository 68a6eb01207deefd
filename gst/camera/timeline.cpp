#include "gst/camera/timeline.hpp"

namespace gsttorch::camera {

using namespace std::chrono_literals;

Time Timeline::received(Time source_time, Time source_now, Time now) {
  // The two clocks are not read at the same instant, so only a pause or real drift may move the offset.
  const Time measured = now - source_now;
  if (!offset_ || std::chrono::abs(measured - *offset_) > 20ms) offset_ = measured;
  return source_time + *offset_;
}

Time Timeline::replayed(std::optional<Time> source_time, Time now) {
  Time time = last_ ? *last_ + duration_ : now;
  if (source_time && offset_) time = *source_time + *offset_;
  if (time + 1s < now) time = now;
  if (source_time) offset_ = time - *source_time;
  return time;
}

Time Timeline::advance(Time time, std::optional<Time> duration) {
  // Some containers count in milliseconds.
  if (last_ && time <= *last_) time = *last_ + 1ms;
  duration_ = duration.value_or(last_ ? time - *last_ : duration_);
  last_ = time;
  return time;
}

}  // namespace gsttorch::camera
