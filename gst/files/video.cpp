#include "gst/files/video.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <utility>

#include "engine/core/text.hpp"
#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"
#include "gst/files/container.hpp"
#include "gst/files/decode_chain.hpp"
#include "gst/files/frame_timing.hpp"
#include "gst/files/pictures/picture.hpp"

namespace gsttorch::files {
namespace {

CapsPtr without_fields(GstCaps* caps, std::initializer_list<const char*> fields) {
  CapsPtr rest(gst_caps_copy(caps));
  for (guint i = 0; i < gst_caps_get_size(rest.get()); ++i) {
    for (const char* field : fields) gst_structure_remove_field(gst_caps_get_structure(rest.get(), i), field);
  }
  return rest;
}

bool warns_of_damage(GstMessage* warning) {
  GError* parsed = nullptr;
  gst_message_parse_warning(warning, &parsed, nullptr);
  const std::unique_ptr<GError, decltype(&g_error_free)> cause(parsed, g_error_free);
  return cause->domain == GST_STREAM_ERROR &&
         (cause->code == GST_STREAM_ERROR_DEMUX || cause->code == GST_STREAM_ERROR_DECODE);
}

// One attempt at a file. Its elements are in a pipeline of their own, so that their errors stop nothing else.
class Playback {
 public:
  Playback(Outlet& outlet, camera::Monitor& monitor, const ChainChoices& choices, GstCaps* container)
      : outlet_(outlet),
        monitor_(monitor),
        converts_(choices.converts),
        container_(container),
        losses_(media_type(container)),
        timing_(media_type(container)),
        output_(GST_PAD(gst_object_ref_sink(gst_pad_new("frames", GST_PAD_SINK)))),
        pipeline_(GST_ELEMENT(gst_object_ref_sink(gst_pipeline_new(nullptr)))),
        bus_(gst_element_get_bus(pipeline_.get())),
        chain_(GST_BIN(pipeline_.get()), output_.get(), choices, losses_,
               [this](const std::string& why) { finish(why); }) {
    gst_pad_set_chain_function_full(output_.get(), on_frame, this, nullptr);
    gst_pad_set_event_function_full(output_.get(), on_event, this, nullptr);
    gst_pad_set_query_function_full(output_.get(), on_query, this, nullptr);
    gst_pad_set_active(output_.get(), TRUE);
    gst_bus_set_sync_handler(bus_.get(), on_message, this, nullptr);
  }

  ~Playback() {
    close();
    gst_bus_set_sync_handler(bus_.get(), nullptr, nullptr, nullptr);
  }
  Playback(const Playback&) = delete;
  Playback& operator=(const Playback&) = delete;

  // Gives what went wrong, or nothing.
  std::string play(const std::string& path) {
    call(this, [&](Playback& /*self*/) { chain_.open(path, container_); });
    const bool has_stalled = !await_end();
    if (has_stalled) chain_.drain();
    close();
    std::string problem = monitor_.read([&] { return end_.value_or(""); });
    if (!problem.empty() || !(has_stalled || has_error_)) return problem;
    return chain_.has_video() ? "Part of it is damaged, and cannot be read."
                              : "No video was found in it. It may be damaged, or have lost its index.";
  }

  // These are for afterwards.
  std::string decoder_name() const { return chain_.decoder_name(); }
  bool wants_converter() const { return wants_converter_; }
  bool has_lost_frames() const { return losses_.has_losses(); }

 private:
  template <class Work>
  static void call(gpointer data, const Work& work) noexcept {
    Playback& playback = *static_cast<Playback*>(data);
    try {
      work(playback);
    } catch (const std::exception& problem) {
      playback.finish(problem.what());
    }
  }

  static GstFlowReturn on_frame(GstPad* pad, GstObject* /*parent*/, GstBuffer* buffer) {
    BufferPtr frame(buffer);
    GstFlowReturn flow = GST_FLOW_FLUSHING;
    call(pad->chaindata, [&](Playback& playback) { flow = playback.take_frame(std::move(frame)); });
    return flow;
  }

  static gboolean on_event(GstPad* pad, GstObject* /*parent*/, GstEvent* event) {
    const EventPtr owned(event);
    call(pad->eventdata, [&](Playback& playback) { playback.take_event(event); });
    return TRUE;
  }

  static gboolean on_query(GstPad* pad, GstObject* /*parent*/, GstQuery* query) {
    bool is_answered = false;
    call(pad->querydata, [&](Playback& playback) { is_answered = playback.answer(query); });
    return is_answered ? TRUE : FALSE;
  }

  static GstBusSyncReply on_message(GstBus* /*bus*/, GstMessage* message, gpointer data) {
    call(data, [&](Playback& playback) { playback.take_message(message); });
    gst_message_unref(message);
    return GST_BUS_DROP;
  }

  // Only the first call counts.
  void finish(const std::string& problem) {
    monitor_.change([&] {
      if (!end_) end_ = problem;
    });
  }

  // An error is not the end, since it may concern another track. And a demuxer may stop with neither an error nor EOS,
  // in which case this gives false.
  bool await_end() {
    constexpr std::chrono::milliseconds kBetweenLooks(20);
    const auto is_over = [&] { return end_ || outlet_.flow() != GST_FLOW_OK; };
    while (!monitor_.wait_until(camera::Clock::now() + kBetweenLooks, is_over)) {
      if (chain_.is_at_rest()) return monitor_.read(is_over);
    }
    return true;
  }

  // Waits for a frame that is on its way downstream.
  void close() {
    chain_.close();
    gst_element_set_state(pipeline_.get(), GST_STATE_NULL);
    gst_pad_set_active(output_.get(), FALSE);
  }

  void take_message(GstMessage* message) {
    const GstMessageType type = GST_MESSAGE_TYPE(message);
    if (type == GST_MESSAGE_ERROR && !chain_.is_being_built()) {
      GST_CAT_INFO_OBJECT(log_category(outlet_.element()), outlet_.element(), "%" GST_PTR_FORMAT, message);
      has_error_ = true;
    } else if (type == GST_MESSAGE_STREAM_STATUS) {
      chain_.note_thread(message);
    } else if (type == GST_MESSAGE_WARNING && warns_of_damage(message)) {
      losses_.note_damage();
    } else if (type == GST_MESSAGE_NEED_CONTEXT || type == GST_MESSAGE_HAVE_CONTEXT) {
      share_context(message);
    }
  }

  // A context that was set on our element serves its decoders. Otherwise the application's bins are asked, and told.
  void share_context(GstMessage* message) const {
    const gchar* wanted = nullptr;
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_NEED_CONTEXT) gst_message_parse_context_type(message, &wanted);
    const MiniPtr<GstContext> ours(wanted != nullptr ? gst_element_get_context(outlet_.element(), wanted) : nullptr);
    if (ours) {
      gst_element_set_context(GST_ELEMENT(GST_MESSAGE_SRC(message)), ours.get());
    } else {
      gst_element_post_message(outlet_.element(), gst_message_ref(message));
    }
  }

  // Whether downstream takes the frames is judged in take_caps(). A decoder would only fail, as if at a damaged file.
  bool answer(GstQuery* query) const {
    if (GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS) {
      gst_query_set_accept_caps_result(query, TRUE);
      return true;
    }
    if (GST_QUERY_TYPE(query) != GST_QUERY_CAPS) {
      const bool needs_caps = GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION;
      return (has_caps_ || !needs_caps) && gst_pad_peer_query(outlet_.pad(), query) != FALSE;
    }
    const CapsPtr in_system_memory(gst_caps_new_empty_simple("video/x-raw"));
    const CapsPtr taken(gst_pad_peer_query_caps(outlet_.pad(), converts_ ? in_system_memory.get() : nullptr));
    CapsPtr offered = without_fields(taken.get(), {"width", "height", "framerate", "pixel-aspect-ratio"});
    if (!converts_) offered.reset(gst_caps_merge(offered.release(), gst_caps_ref(in_system_memory.get())));
    GstCaps* filter = nullptr;
    gst_query_parse_caps(query, &filter);
    if (filter != nullptr) offered.reset(gst_caps_intersect_full(filter, offered.get(), GST_CAPS_INTERSECT_FIRST));
    gst_query_set_caps_result(query, offered.get());
    return true;
  }

  void take_event(GstEvent* event) {
    const GstEventType type = GST_EVENT_TYPE(event);
    if (type == GST_EVENT_CAPS) {
      GstCaps* caps = nullptr;
      gst_event_parse_caps(event, &caps);
      take_caps(caps);
    } else if (type == GST_EVENT_TAG) {
      GstTagList* tags = nullptr;
      gst_event_parse_tag(event, &tags);
      outlet_.set_tags(TagsPtr(gst_tag_list_ref(tags)));
    } else if (type == GST_EVENT_SEGMENT) {
      timing_.note_segment(event);
      losses_.note_segment(event);
    } else if (type == GST_EVENT_EOS && !chain_.is_being_built()) {
      finish("");
    }
  }

  void take_caps(GstCaps* caps) {
    has_caps_ = false;
    GstVideoInfo info;
    if (gst_video_info_from_caps(&info, caps) == FALSE) {
      finish("Its video has no valid size or format.");
      return;
    }
    check_frame_size(info.width, info.height);
    timing_.note_rate(info.fps_n, info.fps_d);
    const bool is_accepted = outlet_.accepts(caps);
    wants_converter_ =
        !converts_ && outlet_.frames() == 0 && !(is_accepted && takes_format_of(caps)) && takes_another_format(caps);
    if (is_accepted && !wants_converter_) {
      outlet_.send_caps(caps);
      has_caps_ = true;
      return;
    }
    if (!wants_converter_) outlet_.refuse(caps);
    finish("Downstream does not take its frames.");
  }

  // An element such as videoflip accepts caps without asking those after it. A query for caps goes all the way.
  bool takes_format_of(GstCaps* caps) const {
    const CapsPtr format =
        without_fields(caps, {"width", "height", "framerate", "pixel-aspect-ratio", "colorimetry", "chroma-site"});
    return gst_caps_is_empty(CapsPtr(gst_pad_peer_query_caps(outlet_.pad(), format.get())).get()) == FALSE;
  }

  bool takes_another_format(GstCaps* caps) const {
    const CapsPtr any_format = without_fields(caps, {"format", "colorimetry", "chroma-site"});
    gst_caps_set_features(any_format.get(), 0, nullptr);
    return gst_caps_is_empty(CapsPtr(gst_pad_peer_query_caps(outlet_.pad(), any_format.get())).get()) == FALSE;
  }

  GstFlowReturn take_frame(BufferPtr frame) {
    if (!has_caps_) return GST_FLOW_NOT_NEGOTIATED;
    if (gst_pad_check_reconfigure(outlet_.pad()) != FALSE)
      gst_pad_push_event(output_.get(), gst_event_new_reconfigure());
    frame = writable(std::move(frame));
    const std::optional<GstClockTime> place = timing_.note_frame(frame.get());
    losses_.note_frame(frame.get());
    outlet_.send_frame(std::move(frame), place);
    if (outlet_.flow() == GST_FLOW_OK) return GST_FLOW_OK;
    finish("");
    return GST_FLOW_FLUSHING;
  }

  Outlet& outlet_;
  camera::Monitor& monitor_;
  const bool converts_;
  GstCaps* container_;
  LossCheck losses_;
  FrameTiming timing_;        // Under the output's stream lock.
  ObjectPtr<GstPad> output_;  // The decoder's peer, which belongs to no element.
  ObjectPtr<GstElement> pipeline_;
  ObjectPtr<GstBus> bus_;
  DecodeChain chain_;
  std::optional<std::string> end_;  // Under the monitor.
  std::atomic<bool> has_error_{false};
  std::atomic<bool> has_caps_{false};
  std::atomic<bool> wants_converter_{false};
};

}  // namespace

std::string play_video(const std::string& path, Outlet& outlet, camera::Monitor& monitor) {
  const CapsPtr container = container_of(path);
  const bool is_cut = is_cut_short(path, container.get());
  if (is_matroska(media_type(container.get()))) outlet.set_default_orientation(matroska_orientation(path));
  for (ChainChoices choices;;) {
    Playback playback(outlet, monitor, choices, container.get());
    std::string problem = playback.play(path);
    if (outlet.flow() != GST_FLOW_OK) return "";
    const std::string decoder = playback.decoder_name();
    if (playback.wants_converter()) {
      choices.converts = true;
    } else if (outlet.frames() > 0) {
      if (is_cut) return "It is cut short.";
      return problem.empty() && playback.has_lost_frames() ? "Some of its frames are damaged or missing." : problem;
    } else if (decoder.empty()) {
      return problem.empty() ? "It holds no frame." : problem;
    } else if (std::ranges::count(choices.failed, decoder) == 0) {
      ElementLog(outlet.element()).info(decoder, " gave no frame of ", path);
      choices.failed.push_back(decoder);  // NVDEC lacks some profiles and sizes.
    } else {
      return concat("Its video is damaged, or of a kind that ", join(choices.failed, " and "), " cannot decode.");
    }
  }
}

}  // namespace gsttorch::files
