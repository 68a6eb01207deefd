#include "gst/camera/outlet.hpp"

#include <utility>

namespace gsttorch::camera {
namespace {

class Counted {
 public:
  explicit Counted(std::atomic<int>& count) : count_(count) { ++count_; }
  ~Counted() { --count_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

 private:
  std::atomic<int>& count_;
};

}  // namespace

Outlet::Outlet(GstElement* element, GstPad* pad, const Source& source, Monitor& monitor, Tally& tally)
    : element_(element),
      pad_(pad),
      kind_(source.kind),
      origin_(source.origin()),
      monitor_(monitor),
      tally_(tally),
      latency_(source.is_live() ? source.latency : Time{}) {}

void Outlet::begin() {
  // Random, where GStreamer's own would be a hash of the URI.
  stream_id_ = TextPtr(g_uuid_string_random()).get();
  EventPtr start(gst_event_new_stream_start(stream_id_.c_str()));
  gst_event_set_group_id(start.get(), gst_util_group_id_next());
  send(std::move(start));
}

void Outlet::send_caps(EventPtr caps) {
  send(std::move(caps));
  send_segment();
}

void Outlet::send(EventPtr event) {
  const Counted call(calls_downstream_);
  gst_pad_push_event(pad_, event.release());
}

void Outlet::send_out_of_band(EventPtr event) {
  const Counted call(calls_downstream_);
  if (gst_pad_is_active(pad_) != FALSE) {
    gst_pad_push_event(pad_, event.release());
  } else if (const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad_)); peer) {
    gst_pad_send_event(peer.get(), event.release());  // Downstream plays on when this element alone is stopped.
  }
}

void Outlet::send_segment() {
  if (std::exchange(has_segment_, true)) return;
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  send(EventPtr(gst_event_new_segment(&segment)));
  send(make_origin_event(origin_, stream_id_));
}

bool Outlet::ask(GstQuery* query) {
  const Counted call(calls_downstream_);
  return gst_pad_peer_query(pad_, query) != FALSE;
}

GstFlowReturn Outlet::send_frame(BufferPtr frame, std::optional<Time> own_time, GstElement* pipeline) {
  const std::optional<Time> time = place(own_time, pipeline);
  if (!time && kind_ != Source::Kind::file) {
    if (kind_ == Source::Kind::camera) tally_.count(Tally::Fate::interrupted);
    discontinuous_ = true;
    return GST_FLOW_OK;
  }
  frame = writable(std::move(frame));
  std::optional<Time> duration;
  if (GST_BUFFER_DURATION_IS_VALID(frame.get())) duration = Time(frame->duration);
  frame->pts = time ? timeline_.advance(*time, duration).count() : GST_CLOCK_TIME_NONE;
  frame->dts = GST_CLOCK_TIME_NONE;
  if (std::exchange(discontinuous_, false)) GST_BUFFER_FLAG_SET(frame.get(), GST_BUFFER_FLAG_DISCONT);
  const Counted call(calls_downstream_);
  const GstFlowReturn flow = gst_pad_push(pad_, frame.release());
  if (flow == GST_FLOW_OK || flow == GST_FLOW_EOS) {
    tally_.count(Tally::Fate::given);
  } else if (kind_ == Source::Kind::camera) {
    tally_.count(Tally::Fate::interrupted);
  }
  return flow;
}

void Outlet::restart() {
  timeline_.restart();
  discontinuous_ = true;
}

// A sink holds its pipeline short of PLAYING until it gets a frame or a gap.
void Outlet::send_gap() {
  if (const std::optional<Time> now = running_time()) {
    send(EventPtr(gst_event_new_gap(timeline_.advance(*now, Time{}).count(), GST_CLOCK_TIME_NONE)));
  }
}

void Outlet::end() {
  send_segment();
  send(EventPtr(gst_event_new_eos()));
}

void Outlet::set_playing(bool playing) {
  monitor_.change([&] { playing_ = playing; });
}

void Outlet::set_closed(bool closed) {
  monitor_.change([&] { closed_ = closed; });
}

void Outlet::raise_latency(Time latency) {
  if (latency <= latency_.load()) return;
  latency_ = latency;
  gst_element_post_message(element_, gst_message_new_latency(GST_OBJECT(element_)));
}

std::optional<Time> Outlet::running_time() const {
  if (!playing_) return std::nullopt;
  // A pipeline may be told to use no clock.
  const ObjectPtr<GstClock> clock(gst_element_get_clock(element_));
  if (!clock) return Time(gst_util_get_timestamp());
  return std::max(Time{}, Time(GST_CLOCK_DIFF(gst_element_get_base_time(element_), gst_clock_get_time(clock.get()))));
}

// Waits for PLAYING, and for `time` if there is one. Returns the running time, or nothing once closed.
std::optional<Time> Outlet::wait_for(std::optional<Time> time) {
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

std::optional<Time> Outlet::place_live(std::optional<Time> own_time, GstElement* pipeline) {
  const auto read_own_clock = [&] {
    const GstClockTime time = gst_element_get_current_running_time(pipeline);
    return Time(GST_CLOCK_TIME_IS_VALID(time) ? time : 0);
  };
  // A thread that is held up between its readings of the two clocks would move the frame by as much.
  for (int readings = 1;; ++readings) {
    const Time own_now = read_own_clock();
    const std::optional<Time> now = running_time();
    if (!now) return std::nullopt;
    if (read_own_clock() - own_now > std::chrono::milliseconds(1) && readings < 3) continue;
    const Time time = timeline_.received(own_time.value_or(own_now), own_now, *now);
    return time >= Time{} ? std::optional(time) : std::nullopt;
  }
}

// A live frame that gets no time is dropped.
std::optional<Time> Outlet::place(std::optional<Time> own_time, GstElement* pipeline) {
  if (kind_ == Source::Kind::file) return own_time;
  if (kind_ == Source::Kind::camera) return place_live(own_time, pipeline);
  const std::optional<Time> now = wait_for(std::nullopt);
  if (!now) return std::nullopt;
  const Time time = timeline_.replayed(own_time, *now);
  return wait_for(time) ? std::optional(time) : std::nullopt;
}

}  // namespace gsttorch::camera
