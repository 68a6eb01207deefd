// Measures time in the video, for elements that remember earlier frames.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "gst/base/video_format.hpp"

namespace gsttorch {

// The default max-age of torchtrack and torchzones.
inline constexpr int kDefaultMaxAgeMs = 2000;
inline constexpr int kLongestMaxAgeMs = 3600 * 1000;

// It adds a small margin, so that rounding does not decide for frames that are exactly max-age apart.
constexpr double max_age_seconds(int milliseconds) {
  return (milliseconds + 0.01) / 1000;
}

// Only the streaming thread may use it.
class StreamClock {
 public:
  struct Tick {
    double seconds = 0;      // Never goes back, even when the stream plays backwards.
    bool restarted = false;  // The frame does not follow from the one before.
  };

  // Call this for each serialized event on the sink pad.
  void follow(GstEvent* event) {
    if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP) {
      restarted_ = true;
    } else if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) {
      const gchar* id = nullptr;
      gst_event_parse_stream_start(event, &id);
      const std::string name = id != nullptr ? id : "";
      restarted_ = std::exchange(stream_id_, name) != name || restarted_;
    } else if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT) {
      const GstSegment* segment = nullptr;
      gst_event_parse_segment(event, &segment);
      segment_ = *segment;
      // A segment may be sent again, or have only its end moved.
      const Placing placing{segment->start, segment->base, segment->time, segment->rate < 0};
      restarted_ = std::exchange(placing_, placing) != placing || restarted_;
    }
  }

  Tick tick(GstBuffer* buffer, const GstVideoInfo& info) {
    const std::optional<double> step = step_to(buffer);
    const bool restarted = std::exchange(restarted_, false) || (step && *step < -kLongestStepBack);
    seconds_ += !restarted && step && *step > 0 ? *step : nominal_step(buffer, info);
    last_pts_ = GST_BUFFER_PTS(buffer);
    return {seconds_, restarted};
  }

  // Whether an event has ended the stream that the last frame belongs to.
  bool has_restarted() const { return restarted_; }

  // Returns GST_CLOCK_TIME_NONE if the buffer has no running time.
  GstClockTime running_time(GstBuffer* buffer) const {
    if (segment_.format != GST_FORMAT_TIME) return GST_CLOCK_TIME_NONE;
    return gst_segment_to_running_time(&segment_, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer));
  }

 private:
  // A camera's timestamps may jitter backwards. A longer step back means that a file has looped.
  static constexpr double kLongestStepBack = 0.5;
  static constexpr double kRateIfUnknown = 30;

  struct Placing {
    guint64 start = 0;
    guint64 base = 0;
    guint64 time = 0;
    bool backwards = false;
    bool operator==(const Placing&) const = default;
  };

  std::optional<double> step_to(GstBuffer* buffer) const {
    if (!GST_BUFFER_PTS_IS_VALID(buffer) || !GST_CLOCK_TIME_IS_VALID(last_pts_)) return std::nullopt;
    const double step = static_cast<double>(static_cast<gint64>(GST_BUFFER_PTS(buffer) - last_pts_)) / GST_SECOND;
    return placing_.backwards ? -step : step;
  }

  static double nominal_step(GstBuffer* buffer, const GstVideoInfo& info) {
    if (GST_BUFFER_DURATION_IS_VALID(buffer) && GST_BUFFER_DURATION(buffer) > 0) {
      return static_cast<double>(GST_BUFFER_DURATION(buffer)) / GST_SECOND;
    }
    return info.fps_n > 0 ? static_cast<double>(info.fps_d) / info.fps_n : 1 / kRateIfUnknown;
  }

  std::string stream_id_;
  GstSegment segment_{};
  Placing placing_;
  GstClockTime last_pts_ = GST_CLOCK_TIME_NONE;
  double seconds_ = 0;
  bool restarted_ = true;
};

}  // namespace gsttorch
