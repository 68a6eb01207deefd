// Presents the camera to downstream as one stream with one segment, however many connections it takes.
#pragma once

#include <atomic>

#include "gst/base/owned.hpp"
#include "gst/base/source/monitor.hpp"
#include "gst/base/source/source_pad.hpp"
#include "gst/camera/frame_counters.hpp"
#include "gst/camera/settings.hpp"
#include "gst/camera/timeline.hpp"

namespace gsttorch::camera {

// It exists from a start to a stop. One thread at a time pushes: a connection's, or the supervisor's between
// connections.
class CameraOutput {
 public:
  CameraOutput(SourcePad& pad, const SourceConfig& config, Monitor& monitor, FrameCounters& counters);

  void begin();
  void send_caps(EventPtr caps);
  // `source_time` is a running time of the connection's `pipeline`. A looped file's frame waits until it is due.
  GstFlowReturn send_frame(BufferPtr frame, std::optional<Time> source_time, GstElement* pipeline);
  // Marks the next frame as a discontinuity.
  void restart();
  void send_gap();
  void end();

  // Any thread may call the rest.
  SourcePad& pad() const { return pad_; }
  FrameCounters& counters() const { return counters_; }
  void set_playing(bool playing);
  // While the output is closed, no frame waits for its time.
  void set_closed(bool closed);
  Time latency() const { return latency_; }
  void raise_latency(Time latency);

 private:
  void send_segment();
  std::optional<Time> running_time() const;
  std::optional<Time> live_timestamp(std::optional<Time> source_time, GstElement* pipeline);
  std::optional<Time> wait_for(std::optional<Time> time);
  std::optional<Time> timestamp_for(std::optional<Time> source_time, GstElement* pipeline);

  SourcePad& pad_;
  SourceConfig::Kind kind_;
  StreamOrigin origin_;
  std::string stream_id_;
  Monitor& monitor_;
  FrameCounters& counters_;
  std::atomic<bool> playing_{false};
  bool closed_ = false;  // The monitor guards it.
  std::atomic<Time> latency_;
  Timeline timeline_;
  bool has_segment_ = false;
  bool discontinuous_ = true;
};

}  // namespace gsttorch::camera
