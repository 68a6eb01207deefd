// Maps the frames of successive connections to the pipeline's running time. The caller passes in the time.
#pragma once

#include <chrono>
#include <optional>

#include "gst/camera/clock.hpp"

namespace gsttorch::camera {

class Timeline {
 public:
  // Call this when the next frame's source time is unrelated to the last one's.
  void restart() { offset_.reset(); }

  // Returns the time of a camera's frame, which keeps its age. `source_now` is the current time on the clock of
  // `source_time`.
  Time received(Time source_time, Time source_now, Time now);

  // Returns the time of a looped file's frame. Each pass follows the last with no gap, and time lost to a blocked
  // downstream is not made up.
  Time replayed(std::optional<Time> source_time, Time now);

  // Records a frame that is pushed. Returns `time`, or a little more than the last frame's time if that is later.
  Time advance(Time time, std::optional<Time> duration);

 private:
  std::optional<Time> offset_;
  std::optional<Time> last_;
  // This is the last frame's duration. A still picture has none of its own.
  Time duration_ = std::chrono::milliseconds(40);
};

}  // namespace gsttorch::camera
