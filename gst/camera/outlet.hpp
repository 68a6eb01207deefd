// What downstream sees: one stream with one segment, however many connections it takes.
#pragma once

#include <atomic>

#include "gst/base/owned.hpp"
#include "gst/camera/monitor.hpp"
#include "gst/camera/settings.hpp"
#include "gst/camera/tally.hpp"
#include "gst/camera/timeline.hpp"

namespace gsttorch::camera {

// Lasts from a start to a stop. One thread at a time sends: a connection's, or between connections the supervisor's.
class Outlet {
 public:
  Outlet(GstElement* element, GstPad* pad, const Source& source, Monitor& monitor, Tally& tally);

  void begin();
  void send_caps(EventPtr caps);
  void send(EventPtr event);
  // May be called while a frame is on its way, and also once the pad is inactive.
  void send_out_of_band(EventPtr event);
  // `own_time` is on the scale of the connection's `pipeline`. A looped file's frame waits until it is due.
  GstFlowReturn send_frame(BufferPtr frame, std::optional<Time> own_time, GstElement* pipeline);
  // The next frame does not follow from the last.
  void restart();
  void send_gap();
  void end();
  // Forwards a query, which may wait for downstream as a frame does.
  bool ask(GstQuery* query);

  // The rest is for any thread.
  GstElement* element() const { return element_; }
  GstPad* pad() const { return pad_; }
  Tally& tally() const { return tally_; }
  void set_playing(bool playing);
  // While closed, no frame waits to be due.
  void set_closed(bool closed);
  bool is_inside_downstream() const { return calls_downstream_ > 0; }
  Time latency() const { return latency_; }
  void raise_latency(Time latency);

 private:
  void send_segment();
  std::optional<Time> running_time() const;
  std::optional<Time> place_live(std::optional<Time> own_time, GstElement* pipeline);
  std::optional<Time> wait_for(std::optional<Time> time);
  std::optional<Time> place(std::optional<Time> own_time, GstElement* pipeline);

  GstElement* element_;
  GstPad* pad_;
  Source::Kind kind_;
  StreamOrigin origin_;
  std::string stream_id_;
  Monitor& monitor_;
  Tally& tally_;
  std::atomic<bool> playing_{false};
  bool closed_ = false;  // Under the monitor.
  std::atomic<int> calls_downstream_{0};
  std::atomic<Time> latency_;
  Timeline timeline_;
  bool has_segment_ = false;
  bool discontinuous_ = true;
};

}  // namespace gsttorch::camera
