#include "gst/camera/camera_output.hpp"

#include <utility>

#include "gst/base/log.hpp"

namespace gsttorch::camera {

CameraOutput::CameraOutput(SourcePad& pad, const SourceConfig& config, Monitor& monitor, FrameCounters& counters)
    : pad_(pad),
      kind_(config.kind),
      origin_(config.origin()),
      monitor_(monitor),
      counters_(counters),
      latency_(config.is_live() ? config.latency : Time{}) {}

void CameraOutput::begin() {
  stream_id_ = pad_.start_stream();
}

void CameraOutput::send_caps(EventPtr caps) {
  pad_.push(std::move(caps));
  send_segment();
}

void CameraOutput::send_segment() {
  if (std::exchange(has_segment_, true)) return;
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  pad_.push(EventPtr(gst_event_new_segment(&segment)));
  pad_.push(make_origin_event(origin_, stream_id_));
}

GstFlowReturn CameraOutput::send_frame(BufferPtr frame, std::optional<Time> source_time, GstElement* pipeline) {
  const std::optional<Time> time = timestamp_for(source_time, pipeline);
  if (!time && kind_ != SourceConfig::Kind::file) {
    if (kind_ == SourceConfig::Kind::camera) counters_.count(FrameCounters::Kind::interrupted);
    discontinuous_ = true;
    return GST_FLOW_OK;
  }
  frame = writable(std::move(frame));
  std::optional<Time> duration;
  if (GST_BUFFER_DURATION_IS_VALID(frame.get())) duration = Time(frame->duration);
  frame->pts = time ? timeline_.advance(*time, duration).count() : GST_CLOCK_TIME_NONE;
  frame->dts = GST_CLOCK_TIME_NONE;
  if (std::exchange(discontinuous_, false)) GST_BUFFER_FLAG_SET(frame.get(), GST_BUFFER_FLAG_DISCONT);
  const GstFlowReturn flow = pad_.push(std::move(frame));
  if (flow == GST_FLOW_OK || flow == GST_FLOW_EOS) {
    counters_.count(FrameCounters::Kind::pushed);
  } else if (kind_ == SourceConfig::Kind::camera) {
    counters_.count(FrameCounters::Kind::interrupted);
  }
  return flow;
}

void CameraOutput::restart() {
  timeline_.restart();
  discontinuous_ = true;
}

// A sink keeps its pipeline from reaching PLAYING until it gets a frame or a gap.
void CameraOutput::send_gap() {
  if (const std::optional<Time> now = running_time()) {
    pad_.push(EventPtr(gst_event_new_gap(timeline_.advance(*now, Time{}).count(), GST_CLOCK_TIME_NONE)));
  }
}

void CameraOutput::end() {
  send_segment();
  pad_.push(EventPtr(gst_event_new_eos()));
}

void CameraOutput::set_playing(bool playing) {
  monitor_.change([&] { playing_ = playing; });
}

void CameraOutput::set_closed(bool closed) {
  monitor_.change([&] { closed_ = closed; });
}

void CameraOutput::raise_latency(Time latency) {
  if (latency <= latency_.load()) return;
  latency_ = latency;
  ElementLog(pad_.element()).info("The latency is now ", latency.count() / GST_MSECOND, " ms");
  gst_element_post_message(pad_.element(), gst_message_new_latency(GST_OBJECT(pad_.element())));
}

std::optional<Time> CameraOutput::running_time() const {
  if (!playing_) return std::nullopt;
  // A pipeline may be told to use no clock.
  const ObjectPtr<GstClock> clock(gst_element_get_clock(pad_.element()));
  if (!clock) return Time(gst_util_get_timestamp());
  return std::max(Time{},
                  Time(GST_CLOCK_DIFF(gst_element_get_base_time(pad_.element()), gst_clock_get_time(clock.get()))));
}

// Waits for PLAYING, and for `time` if there is one. Returns the running time, or nothing once closed.
std::optional<Time> CameraOutput::wait_for(std::optional<Time> time) {
  while (!monitor_.read([&] { return closed_; })) {
    const std::optional<Time> now = running_time();
    if (!now) {
      monitor_.wait([&] { return closed_ || playing_; });
    } else if (time && *now < *time) {
      monitor_.wait_until(Clock::now() + (*time - *now), [&] { return closed_; });
    } else {
      return now;
    }
  }
  return std::nullopt;
}

std::optional<Time> CameraOutput::live_timestamp(std::optional<Time> source_time, GstElement* pipeline) {
  const auto read_source_clock = [&] {
    const GstClockTime time = gst_element_get_current_running_time(pipeline);
    return Time(GST_CLOCK_TIME_IS_VALID(time) ? time : 0);
  };
  // The clocks are read again if the thread was preempted between them, since that would shift the frame's time.
  for (int readings = 1;; ++readings) {
    const Time source_now = read_source_clock();
    const std::optional<Time> now = running_time();
    if (!now) return std::nullopt;
    if (read_source_clock() - source_now > std::chrono::milliseconds(1) && readings < 3) continue;
    const Time time = timeline_.received(source_time.value_or(source_now), source_now, *now);
    return time >= Time{} ? std::optional(time) : std::nullopt;
  }
}

// A live frame that gets no time is dropped.
std::optional<Time> CameraOutput::timestamp_for(std::optional<Time> source_time, GstElement* pipeline) {
  if (kind_ == SourceConfig::Kind::file) return source_time;
  if (kind_ == SourceConfig::Kind::camera) return live_timestamp(source_time, pipeline);
  const std::optional<Time> now = wait_for(std::nullopt);
  if (!now) return std::nullopt;
  const Time time = timeline_.replayed(source_time, *now);
  return wait_for(time) ? std::optional(time) : std::nullopt;
}

}  // namespace gsttorch::camera
