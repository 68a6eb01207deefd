#include "gst/camera/connection.hpp"

#include <algorithm>

#include "gst/camera/backlog.hpp"
#include "gst/camera/parts.hpp"

namespace gsttorch::camera {
namespace {

void link(GstPad* from, GstElement* to) {
  const ObjectPtr<GstPad> sink(gst_element_get_static_pad(to, "sink"));
  // A link that fails shows as an error once data flows.
  gst_pad_link_full(from, sink.get(), GST_PAD_LINK_CHECK_NOTHING);
}

}  // namespace

struct ConnectionCallbacks {
  // The barrier for exceptions. The supervisor reports the outcome.
  template <class Work>
  static void call(gpointer data, const Work& work) noexcept {
    Connection& connection = *static_cast<Connection*>(data);
    try {
      work(connection);
    } catch (const std::exception& problem) {
      connection.finish({Outcome::Kind::unplayable, problem.what()});
    }
  }

  static void parser_pad_added(GstElement* /*parser*/, GstPad* pad, gpointer data) {
    call(data, [&](Connection& connection) { connection.decode(pad); });
  }

  static GstPadProbeReturn packet(GstPad* /*pad*/, GstPadProbeInfo* /*info*/, gpointer data) {
    static_cast<Connection*>(data)->last_packet_ = Clock::now();
    return GST_PAD_PROBE_OK;
  }

  static GstPadProbeReturn hardware_input(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) {
    bool is_admitted = true;
    call(data, [&](Connection& connection) { is_admitted = connection.admits_to_hardware(info); });
    return is_admitted ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
  }

  static GstPadProbeReturn coded_frame(GstPad* /*pad*/, GstPadProbeInfo* /*info*/, gpointer data) {
    Connection& connection = *static_cast<Connection*>(data);
    ++connection.unanswered_frames_;
    --connection.frames_in_backlog_;
    ++connection.frames_in_decoder_;
    return GST_PAD_PROBE_OK;
  }

  static GstPadProbeReturn queued_frame(GstPad* /*pad*/, GstPadProbeInfo* /*info*/, gpointer data) {
    ++static_cast<Connection*>(data)->frames_in_backlog_;
    return GST_PAD_PROBE_OK;
  }

  static GstBusSyncReply message(GstBus* /*bus*/, GstMessage* message, gpointer data) {
    const MiniPtr<GstMessage> owned(message);
    call(data, [&](Connection& connection) { connection.handle_message(message); });
    return GST_BUS_DROP;
  }

  static GstFlowReturn chain(GstPad* pad, GstObject* /*parent*/, GstBuffer* buffer) {
    BufferPtr owned(buffer);
    GstFlowReturn flow = GST_FLOW_ERROR;
    call(pad->chaindata, [&](Connection& connection) { flow = connection.handle_frame(std::move(owned)); });
    return flow;
  }

  static gboolean event(GstPad* pad, GstObject* /*parent*/, GstEvent* event) {
    EventPtr owned(event);
    call(pad->eventdata, [&](Connection& connection) { connection.handle_event(std::move(owned)); });
    return TRUE;
  }

  static gboolean query(GstPad* pad, GstObject* parent, GstQuery* query) {
    // Caps that downstream refuses then show in the flow of the next frame, and are not taken for the camera's fault.
    if (GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS) {
      gst_query_set_accept_caps_result(query, TRUE);
      return TRUE;
    }
    if (static_cast<Connection*>(pad->querydata)->outlet_.ask(query)) return TRUE;
    return GST_QUERY_TYPE(query) == GST_QUERY_CAPS ? gst_pad_query_default(pad, parent, query) : FALSE;
  }
};

Connection::Connection(const Source& source, Outlet& outlet, Monitor& monitor, FailedDecoders failed)
    : source_(source),
      outlet_(outlet),
      monitor_(monitor),
      failed_(std::move(failed)),
      damage_(source.kind != Source::Kind::camera),
      output_(GST_PAD(gst_object_ref_sink(gst_pad_new("output", GST_PAD_SINK)))),
      pipeline_(GST_ELEMENT(gst_object_ref_sink(gst_pipeline_new(nullptr)))) {
  gst_segment_init(&segment_, GST_FORMAT_TIME);
  gst_pad_set_chain_function_full(output_.get(), ConnectionCallbacks::chain, this, nullptr);
  gst_pad_set_event_function_full(output_.get(), ConnectionCallbacks::event, this, nullptr);
  gst_pad_set_query_function_full(output_.get(), ConnectionCallbacks::query, this, nullptr);
  gst_pad_set_active(output_.get(), TRUE);
  const ObjectPtr<GstBus> bus(gst_element_get_bus(pipeline_.get()));
  gst_bus_set_sync_handler(bus.get(), ConnectionCallbacks::message, this, nullptr);
  const ObjectPtr<GstClock> clock(gst_system_clock_obtain());
  gst_pipeline_use_clock(GST_PIPELINE(pipeline_.get()), clock.get());
}

Connection::~Connection() {
  outlet_.set_closed(true);
  start_.cancel();
  {
    const std::scoped_lock lock(building_);
    is_closing_ = true;
  }
  session_.reset();
  gst_element_set_state(pipeline_.get(), GST_STATE_NULL);
  count_leftovers();
  const ObjectPtr<GstBus> bus(gst_element_get_bus(pipeline_.get()));
  gst_bus_set_sync_handler(bus.get(), nullptr, nullptr, nullptr);
  gst_pad_set_active(output_.get(), FALSE);
}

void Connection::open() {
  outlet_.set_closed(false);
  outlet_.restart();
  parser_ = add_part(bin(), "parsebin");
  g_signal_connect(parser_, "pad-added", G_CALLBACK(ConnectionCallbacks::parser_pad_added), this);
  if (source_.kind == Source::Kind::camera) {
    open_camera();
  } else {
    open_file();
  }
}

void Connection::open_camera() {
  RtpReceiver& receiver = receiver_.emplace(bin(), source_.latency, [this](GstPad* packets) { parse(packets); });
  if (gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE) {
    finish({Outcome::Kind::lost, "It cannot be opened."});
    return;
  }
  session_.emplace(source_, receiver, [this](Outcome outcome) { finish(std::move(outcome)); });
}

void Connection::open_file() {
  GstElement* reader = add_part(bin(), "filesrc");
  g_object_set(reader, "location", source_.login.location.c_str(), nullptr);
  parse(ObjectPtr<GstPad>(gst_element_get_static_pad(reader, "src")).get());
  // With no sink to hold it back, a file flows in PAUSED.
  if (gst_element_set_state(pipeline_.get(), GST_STATE_PAUSED) == GST_STATE_CHANGE_FAILURE) {
    finish({Outcome::Kind::lost, "It cannot be opened."});
  }
}

// A file that is stopped has lost nothing.
void Connection::count_leftovers() {
  if (backlog_ == nullptr) return;
  outlet_.tally().count(Tally::Fate::interrupted, std::max<std::int64_t>(frames_in_backlog_, 0));
  outlet_.tally().count(Tally::Fate::undecoded, std::max<std::int64_t>(frames_in_decoder_, 0));
}

bool Connection::rewind() {
  monitor_.change([&] {
    outcome_.reset();
    has_frames_ = false;
  });
  outlet_.restart();
  return gst_pad_push_event(output_.get(), gst_event_new_seek(1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                                              GST_SEEK_TYPE_SET, 0, GST_SEEK_TYPE_NONE, 0)) != FALSE;
}

void Connection::finish(Outcome outcome) {
  monitor_.change([&] {
    if (!outcome_) outcome_ = std::move(outcome);
  });
}

Clock::time_point Connection::last_frame() const {
  GstElement* backlog = backlog_;
  return backlog != nullptr && frames_in(backlog) > 0 ? Clock::now() : last_frame_.load();
}

Clock::time_point Connection::last_packet() const {
  return session_ ? std::max(last_packet_.load(), session_->last_excuse()) : last_packet_.load();
}

void Connection::parse(GstPad* packets) {
  gst_pad_add_probe(packets, static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_BUFFER_LIST),
                    ConnectionCallbacks::packet, this, nullptr);
  link(packets, parser_);
}

void Connection::decode(GstPad* coded) {
  CapsPtr caps(gst_pad_get_current_caps(coded));
  if (!caps) caps.reset(gst_pad_query_caps(coded, nullptr));
  if (gst_caps_get_size(caps.get()) == 0) return;
  const std::string_view type = gst_structure_get_name(gst_caps_get_structure(caps.get(), 0));
  if (!(type.starts_with("video/") || type.starts_with("image/")) || has_video_.exchange(true)) return;

  // An element added while the pipeline stops would be left running.
  const std::scoped_lock lock(building_);
  if (is_closing_) return;
  if (type == "video/x-raw") {
    gst_pad_link_full(coded, output_.get(), GST_PAD_LINK_CHECK_NOTHING);
    return;
  }
  trying_decoders_ = std::this_thread::get_id();
  GstElement* first = add_decoder(bin(), caps.get(), output_.get(), failed_);
  trying_decoders_ = std::thread::id();
  decoder_ = first;
  const ObjectPtr<GstPad> input(gst_element_get_static_pad(first, "sink"));
  if (is_hardware(first)) {
    const auto kinds = static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM);
    gst_pad_add_probe(input.get(), kinds, ConnectionCallbacks::hardware_input, this, nullptr);
  }
  gst_pad_add_probe(input.get(), GST_PAD_PROBE_TYPE_BUFFER, ConnectionCallbacks::coded_frame, this, nullptr);
  if (!is_hardware(first)) {
    guard_decoder(first, [this] {
      ConnectionCallbacks::call(this, [](Connection& failed) { failed.finish(outcome_of_decoder(failed.decoder_)); });
    });
  }
  // PAUSED is all that they need, and the pipeline may be between states.
  gst_element_set_state(first, GST_STATE_PAUSED);
  if (source_.kind == Source::Kind::camera) {
    GstElement* queue = add_part(bin(), "queue");
    make_backlog(queue, outlet_.tally());
    gst_pad_add_probe(ObjectPtr<GstPad>(gst_element_get_static_pad(queue, "sink")).get(), GST_PAD_PROBE_TYPE_BUFFER,
                      ConnectionCallbacks::queued_frame, this, nullptr);
    link(ObjectPtr<GstPad>(gst_element_get_static_pad(queue, "src")).get(), first);
    gst_element_set_state(queue, GST_STATE_PAUSED);
    backlog_ = first = queue;
  }
  link(coded, first);
}

bool Connection::admits_to_hardware(GstPadProbeInfo* input) {
  if ((input->type & GST_PAD_PROBE_TYPE_BUFFER) == 0) {
    return GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(input)) != GST_EVENT_CAPS || start_.admits_caps();
  }
  const bool is_admitted = start_.admits_frame(GST_PAD_PROBE_INFO_BUFFER(input), backlog_);
  if (start_.coded_frames() == 1) last_frame_ = Clock::now();  // The wait was not the camera's fault.
  if (!is_admitted && backlog_ != nullptr) {
    --frames_in_backlog_;
    outlet_.tally().count(Tally::Fate::interrupted);
  }
  return is_admitted;
}

void Connection::handle_message(GstMessage* message) {
  const GstMessageType type = GST_MESSAGE_TYPE(message);
  if (type == GST_MESSAGE_ERROR) {
    // A decoder that does not open only makes way for the next.
    if (trying_decoders_ == std::this_thread::get_id()) return;
    Outcome outcome = outcome_of_error(message, decoder_);
    if (source_.kind != Source::Kind::camera && !has_video_) outcome.reason.insert(0, "No video was found. ");
    finish(std::move(outcome));
  } else if (type == GST_MESSAGE_NEED_CONTEXT || type == GST_MESSAGE_HAVE_CONTEXT) {
    share_context(message);
  }
}

// The application's bins share contexts with these elements as with their own.
void Connection::share_context(GstMessage* message) {
  const gchar* type = nullptr;
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_NEED_CONTEXT &&
      gst_message_parse_context_type(message, &type) != FALSE) {
    if (const MiniPtr<GstContext> given(gst_element_get_context(outlet_.element(), type)); given) {
      gst_element_set_context(GST_ELEMENT(GST_MESSAGE_SRC(message)), given.get());
      return;
    }
  }
  gst_element_post_message(outlet_.element(), gst_message_ref(message));
}

// A camera's caps are offered first. Sent and refused, they would stick to the pad and hold back the gaps that follow.
void Connection::handle_caps(EventPtr event) {
  GstCaps* caps = nullptr;
  gst_event_parse_caps(event.get(), &caps);
  const QueryPtr offer(gst_query_new_accept_caps(caps));
  gboolean accepted = TRUE;
  if (source_.kind == Source::Kind::camera && outlet_.ask(offer.get()))
    gst_query_parse_accept_caps_result(offer.get(), &accepted);
  is_refused_ = accepted == FALSE;
  if (is_refused_) {
    finish({Outcome::Kind::unplayable, refusal_of(caps)});
    return;
  }
  outlet_.send_caps(std::move(event));
  adopt_latency();
}

void Connection::handle_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_CAPS) {
    handle_caps(std::move(event));
  } else if (type == GST_EVENT_TAG) {
    outlet_.send(std::move(event));
  } else if (type == GST_EVENT_SEGMENT) {
    gst_event_copy_segment(event.get(), &segment_);
  } else if (type == GST_EVENT_EOS) {
    damage_.note_end(segment_);
    // parsebin may lose the error about a decoder that refuses the stream, and pass on only the end.
    const bool has_failed = !has_frames_ && decoder_ != nullptr && source_.kind != Source::Kind::camera;
    finish(has_failed ? outcome_of_decoder(decoder_) : Outcome{Outcome::Kind::ended, "The stream ended."});
  }
}

GstFlowReturn Connection::handle_frame(BufferPtr frame) {
  if (is_refused_) return GST_FLOW_NOT_NEGOTIATED;
  unanswered_frames_ = 0;
  --frames_in_decoder_;
  if (!start_.admits_picture(frame.get())) {
    outlet_.tally().count(Tally::Fate::interrupted);
    return GST_FLOW_OK;
  }
  // What the backlog drops is not the camera's fault.
  GstElement* backlog = backlog_;
  if (!has_frames_ || (backlog != nullptr && has_built_up(backlog))) damage_.restart();
  damage_.note_frame(frame.get());
  if (!has_frames_) {
    adopt_latency();
    monitor_.change([&] { has_frames_ = true; });
  }
  if (gst_pad_check_reconfigure(outlet_.pad()) != FALSE) gst_pad_push_event(output_.get(), gst_event_new_reconfigure());

  std::optional<Time> own_time;
  if (segment_.format == GST_FORMAT_TIME) {
    const GstClockTime running = gst_segment_to_running_time(&segment_, GST_FORMAT_TIME, frame->pts);
    if (GST_CLOCK_TIME_IS_VALID(running)) own_time = Time(running);
  }
  const GstFlowReturn flow = outlet_.send_frame(std::move(frame), own_time, pipeline_.get());
  last_frame_ = Clock::now();
  // A branch that is being flushed or restarted will want frames again.
  if (flow == GST_FLOW_OK || flow == GST_FLOW_FLUSHING) return GST_FLOW_OK;
  finish(outcome_of_flow(flow, outlet_.pad()));
  return flow;
}

// A decoder that reorders frames adds to the latency of the jitter buffer.
void Connection::adopt_latency() {
  if (source_.kind != Source::Kind::camera) return;
  const QueryPtr query(gst_query_new_latency());
  if (gst_pad_peer_query(output_.get(), query.get()) == FALSE) return;
  GstClockTime least = 0;
  gst_query_parse_latency(query.get(), nullptr, &least, nullptr);
  outlet_.raise_latency(Time(least));
}

}  // namespace gsttorch::camera
