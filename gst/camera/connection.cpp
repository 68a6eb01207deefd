#include "gst/camera/connection.hpp"

#include <algorithm>

#include "gst/base/log.hpp"
#include "gst/camera/backlog.hpp"

namespace gsttorch::camera {
namespace {

void link(GstPad* from, GstElement* to) {
  const ObjectPtr<GstPad> sink(gst_element_get_static_pad(to, "sink"));
  // A link that fails shows as an error once data flows.
  gst_pad_link_full(from, sink.get(), GST_PAD_LINK_CHECK_NOTHING);
}

}  // namespace

struct ConnectionCallbacks {
  // Keeps exceptions out of C code. The supervisor reports them as the connection's end.
  template <class Work>
  static void call(gpointer data, const Work& work) noexcept {
    Connection& connection = *static_cast<Connection*>(data);
    try {
      work(connection);
    } catch (const std::exception& problem) {
      connection.handle_exception(problem);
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
    bool is_accepted = true;
    call(data, [&](Connection& connection) { is_accepted = connection.accept_hardware_input(info); });
    return is_accepted ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
  }

  static GstPadProbeReturn coded_frame(GstPad* /*pad*/, GstPadProbeInfo* /*info*/, gpointer data) {
    Connection& connection = *static_cast<Connection*>(data);
    ++connection.frames_since_output_;
    --connection.frames_in_backlog_;
    ++connection.frames_in_decoder_;
    return GST_PAD_PROBE_OK;
  }

  static GstPadProbeReturn queued_frame(GstPad* /*pad*/, GstPadProbeInfo* /*info*/, gpointer data) {
    ++static_cast<Connection*>(data)->frames_in_backlog_;
    return GST_PAD_PROBE_OK;
  }
};

Connection::Connection(const SourceConfig& config, CameraOutput& output, Monitor& monitor, FailedDecoders failed)
    : config_(config),
      output_(output),
      monitor_(monitor),
      failed_(std::move(failed)),
      damage_(config.kind != SourceConfig::Kind::camera),
      pipeline_(config.element, *this) {
  gst_segment_init(&segment_, GST_FORMAT_TIME);
  const ObjectPtr<GstClock> clock(gst_system_clock_obtain());
  gst_pipeline_use_clock(GST_PIPELINE(pipeline_.get()), clock.get());
}

Connection::~Connection() {
  output_.set_closed(true);
  startup_.cancel();
  {
    const std::scoped_lock lock(building_);
    is_closing_ = true;
  }
  session_.reset();
  pipeline_.stop();
  count_discarded_frames();
}

void Connection::open() {
  output_.set_closed(false);
  output_.restart();
  parser_ = add_element(pipeline_.bin(), "parsebin");
  g_signal_connect(parser_, "pad-added", G_CALLBACK(ConnectionCallbacks::parser_pad_added), this);
  if (config_.kind == SourceConfig::Kind::camera) {
    open_camera();
  } else {
    open_file();
  }
}

void Connection::open_camera() {
  RtpReceiver& receiver =
      receiver_.emplace(pipeline_.bin(), config_.latency, [this](GstPad* packets) { parse(packets); });
  if (gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE) {
    finish({ConnectionEnd::Kind::lost, "It cannot be opened."});
    return;
  }
  session_.emplace(config_, receiver, [this](ConnectionEnd ending) { finish(std::move(ending)); });
}

void Connection::open_file() {
  ElementLog(config_.element).info("Opening ", config_.shown_uri);
  GstElement* reader = add_element(pipeline_.bin(), "filesrc");
  g_object_set(reader, "location", config_.login.location.c_str(), nullptr);
  parse(static_pad(reader, "src").get());
  // A file flows in PAUSED, since there is no sink to preroll.
  if (gst_element_set_state(pipeline_.get(), GST_STATE_PAUSED) == GST_STATE_CHANGE_FAILURE) {
    finish({ConnectionEnd::Kind::lost, "It cannot be opened."});
  }
}

// Only a camera has a backlog. The unread frames of a stopped file do not count as dropped.
void Connection::count_discarded_frames() {
  if (backlog_ == nullptr) return;
  output_.counters().count(FrameCounters::Kind::interrupted, std::max<std::int64_t>(frames_in_backlog_, 0));
  output_.counters().count(FrameCounters::Kind::undecoded, std::max<std::int64_t>(frames_in_decoder_, 0));
}

bool Connection::rewind() {
  ElementLog(config_.element).debug("Rewinding the file");
  monitor_.change([&] {
    ending_.reset();
    has_frames_ = false;
  });
  output_.restart();
  return gst_pad_push_event(pipeline_.sink(), gst_event_new_seek(1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                                                 GST_SEEK_TYPE_SET, 0, GST_SEEK_TYPE_NONE, 0)) != FALSE;
}

void Connection::finish(ConnectionEnd ending) {
  monitor_.change([&] {
    if (!ending_) ending_ = std::move(ending);
  });
}

Clock::time_point Connection::last_frame() const {
  GstElement* backlog = backlog_;
  return backlog != nullptr && frames_in(backlog) > 0 ? Clock::now() : last_frame_.load();
}

Clock::time_point Connection::last_packet() const {
  return session_ ? std::max(last_packet_.load(), session_->last_login_wait()) : last_packet_.load();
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
    gst_pad_link_full(coded, pipeline_.sink(), GST_PAD_LINK_CHECK_NOTHING);
    return;
  }
  trying_decoders_ = std::this_thread::get_id();
  GstElement* first = add_decoder(pipeline_.bin(), caps.get(), pipeline_.sink(), failed_);
  trying_decoders_ = std::thread::id();
  decoder_ = first;
  ElementLog(config_.element).info("Decoding ", type, " with ", factory_name(first));
  const ObjectPtr<GstPad> input(gst_element_get_static_pad(first, "sink"));
  if (is_hardware(first)) {
    const auto kinds = static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM);
    gst_pad_add_probe(input.get(), kinds, ConnectionCallbacks::hardware_input, this, nullptr);
  }
  gst_pad_add_probe(input.get(), GST_PAD_PROBE_TYPE_BUFFER, ConnectionCallbacks::coded_frame, this, nullptr);
  if (!is_hardware(first)) {
    guard_decoder(first, [this] {
      ConnectionCallbacks::call(this, [](Connection& failed) { failed.finish(end_for_decoder(failed.decoder_)); });
    });
  }
  // PAUSED is enough for these elements, and the pipeline may be between states.
  gst_element_set_state(first, GST_STATE_PAUSED);
  if (config_.kind == SourceConfig::Kind::camera) {
    GstElement* queue = add_element(pipeline_.bin(), "queue");
    make_backlog(config_.element, queue, output_.counters(), has_frames_);
    gst_pad_add_probe(static_pad(queue, "sink").get(), GST_PAD_PROBE_TYPE_BUFFER, ConnectionCallbacks::queued_frame,
                      this, nullptr);
    link(static_pad(queue, "src").get(), first);
    gst_element_set_state(queue, GST_STATE_PAUSED);
    backlog_ = first = queue;
  }
  link(coded, first);
}

bool Connection::accept_hardware_input(GstPadProbeInfo* input) {
  if ((input->type & GST_PAD_PROBE_TYPE_BUFFER) == 0) {
    return GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(input)) != GST_EVENT_CAPS || startup_.accept_caps();
  }
  const bool is_accepted = startup_.accept_coded_frame(GST_PAD_PROBE_INFO_BUFFER(input), backlog_);
  if (startup_.coded_frames() == 1) last_frame_ = Clock::now();  // The wait was not the camera's fault.
  if (!is_accepted && backlog_ != nullptr) {
    --frames_in_backlog_;
    output_.counters().count(FrameCounters::Kind::interrupted);
  }
  return is_accepted;
}

void Connection::handle_message(GstMessage* message) {
  // If a decoder fails to open, add_decoder() tries the next one.
  if (GST_MESSAGE_TYPE(message) != GST_MESSAGE_ERROR || trying_decoders_ == std::this_thread::get_id()) return;
  ConnectionEnd ending = end_for_error(message, decoder_);
  if (config_.kind != SourceConfig::Kind::camera && !has_video_) ending.reason.insert(0, "No video was found. ");
  finish(std::move(ending));
}

bool Connection::handle_query(GstQuery* query) {
  if (output_.pad().query_peer(query)) return true;
  return GST_QUERY_TYPE(query) == GST_QUERY_CAPS && gst_pad_query_default(pipeline_.sink(), nullptr, query) != FALSE;
}

void Connection::handle_exception(const std::exception& problem) {
  finish({ConnectionEnd::Kind::unplayable, problem.what()});
}

// A camera's caps are checked before they are pushed. Refused caps would stick to the pad and block the gap events that
// follow.
void Connection::handle_caps(EventPtr event) {
  GstCaps* caps = nullptr;
  gst_event_parse_caps(event.get(), &caps);
  is_refused_ = config_.kind == SourceConfig::Kind::camera && !output_.pad().peer_accepts(caps);
  if (is_refused_) {
    finish({ConnectionEnd::Kind::unplayable, explain_refused_caps(caps)});
    return;
  }
  output_.send_caps(std::move(event));
  adopt_latency();
}

void Connection::handle_event(EventPtr event) {
  const GstEventType type = GST_EVENT_TYPE(event.get());
  if (type == GST_EVENT_CAPS) {
    handle_caps(std::move(event));
  } else if (type == GST_EVENT_TAG) {
    output_.pad().push(std::move(event));
  } else if (type == GST_EVENT_SEGMENT) {
    gst_event_copy_segment(event.get(), &segment_);
  } else if (type == GST_EVENT_EOS) {
    damage_.note_end(segment_);
    // parsebin may lose the error about a decoder that refuses the stream, and pass on only the end.
    const bool has_failed = !has_frames_ && decoder_ != nullptr && config_.kind != SourceConfig::Kind::camera;
    finish(has_failed ? end_for_decoder(decoder_) : ConnectionEnd{ConnectionEnd::Kind::ended, "The stream ended."});
  }
}

GstFlowReturn Connection::handle_frame(BufferPtr frame) {
  if (is_refused_) return GST_FLOW_NOT_NEGOTIATED;
  frames_since_output_ = 0;
  --frames_in_decoder_;
  if (!startup_.accept_decoded_frame(frame.get())) {
    output_.counters().count(FrameCounters::Kind::interrupted);
    return GST_FLOW_OK;
  }
  // What the backlog drops is not the camera's fault.
  GstElement* backlog = backlog_;
  if (!has_frames_ || (backlog != nullptr && is_backed_up(backlog))) damage_.restart();
  if (!damage_.note_frame(frame.get())) ElementLog(config_.element).debug("A frame is damaged, or follows a lost one");
  if (!has_frames_) {
    adopt_latency();
    monitor_.change([&] { has_frames_ = true; });
  }
  if (gst_pad_check_reconfigure(output_.pad().get()) != FALSE)
    gst_pad_push_event(pipeline_.sink(), gst_event_new_reconfigure());

  std::optional<Time> source_time;
  if (segment_.format == GST_FORMAT_TIME) {
    const GstClockTime running = gst_segment_to_running_time(&segment_, GST_FORMAT_TIME, frame->pts);
    if (GST_CLOCK_TIME_IS_VALID(running)) source_time = Time(running);
  }
  const GstFlowReturn flow = output_.send_frame(std::move(frame), source_time, pipeline_.get());
  last_frame_ = Clock::now();
  // A branch that is being flushed or restarted will want frames again.
  if (flow == GST_FLOW_OK || flow == GST_FLOW_FLUSHING) return GST_FLOW_OK;
  finish(end_for_flow(flow, output_.pad().get()));
  return flow;
}

// A decoder that reorders frames adds to the latency of the jitter buffer.
void Connection::adopt_latency() {
  if (config_.kind != SourceConfig::Kind::camera) return;
  const QueryPtr query(gst_query_new_latency());
  if (gst_pad_peer_query(pipeline_.sink(), query.get()) == FALSE) return;
  GstClockTime least = 0;
  gst_query_parse_latency(query.get(), nullptr, &least, nullptr);
  output_.raise_latency(Time(least));
}

}  // namespace gsttorch::camera
