#pragma once

#include <gst/video/video.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace gsttorch {

// Measures the time from each frame to the next. It counts in reverse playback too. If timestamps are missing or do not
// advance, it comes from the frame rate.
class FrameInterval {
 public:
  std::chrono::duration<float> since_last(GstBuffer* buffer, const GstVideoInfo& info) {
    using Elapsed = std::chrono::duration<float>;
    constexpr float kRateIfUnknown = 30;
    const GstClockTime now = GST_BUFFER_PTS(buffer);
    const GstClockTime before = std::exchange(last_pts_, now);
    if (GST_CLOCK_TIME_IS_VALID(now) && GST_CLOCK_TIME_IS_VALID(before) && now != before) {
      return std::chrono::duration<GstClockTime, std::nano>(std::max(now, before) - std::min(now, before));
    }
    return Elapsed(info.fps_n > 0 ? static_cast<float>(info.fps_d) / static_cast<float>(info.fps_n)
                                  : 1 / kRateIfUnknown);
  }

 private:
  GstClockTime last_pts_ = GST_CLOCK_TIME_NONE;
};

}  // namespace gsttorch
