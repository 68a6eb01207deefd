#include "gst/base/filter_element.hpp"

#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"
#include "gst/meta/filter_watch.hpp"
#include "gst/meta/pooled_relations.hpp"

namespace gsttorch {

struct PadCallbacks {
  static FilterElement& element_of(GstObject* parent) { return static_cast<FilterElement&>(element_base_of(parent)); }

  static GstFlowReturn chain(GstPad* /*pad*/, GstObject* parent, GstBuffer* buffer) {
    BufferPtr owned(buffer);
    FilterElement& element = element_of(parent);
    if (!element.format_) return GST_FLOW_NOT_NEGOTIATED;
    keep_relations_out_of_pool(buffer);  // Another vendor's detector may not have done this.
    return guarded(element.self(), GST_FLOW_ERROR, [&] {
      ElementLog(element.self()).trace("Received the frame at ", buffer->pts, " ns");
      return element.chain(std::move(owned), element.format_);
    });
  }

  static gboolean event(GstPad* pad, GstObject* parent, GstEvent* event) {
    EventPtr owned(event);
    FilterElement& element = element_of(parent);
    return guarded(element.self(), FALSE, [&] {
      if (pad == element.sink_pad_ && GST_EVENT_IS_STICKY(event)) {
        log_stream_event(element.self(), event);
        element.follow_format(event);
        element.follow_stream(event);
        element.follow_neighbours(event);
      }
      // QoS events stop here, or a late sink would make decoders drop frames before we see them.
      return GST_EVENT_TYPE(event) == GST_EVENT_QOS || element.event(pad, std::move(owned)) ? TRUE : FALSE;
    });
  }

  static gboolean query(GstPad* pad, GstObject* parent, GstQuery* query) {
    return guarded(GST_ELEMENT(parent), FALSE, [&] {
      return element_of(parent).stream_label_.answer(query) || element_of(parent).query(pad, query) ? TRUE : FALSE;
    });
  }

  static gboolean activate_source(GstPad* /*pad*/, GstObject* parent, GstPadMode mode, gboolean active) {
    if (mode != GST_PAD_MODE_PUSH) return FALSE;
    if (parent == nullptr) return TRUE;
    return guarded(GST_ELEMENT(parent), [&] { element_of(parent).set_source_active(active != FALSE); }) ? TRUE : FALSE;
  }

  static GstPad* add_pad(GstElement* self, const char* name) {
    GstPad* pad = gst_pad_new_from_template(gst_element_get_pad_template(self, name), name);
    gst_pad_set_event_function(pad, event);
    gst_pad_set_query_function(pad, query);
    if (GST_PAD_IS_SINK(pad)) {
      gst_pad_set_chain_function(pad, chain);
    } else {
      gst_pad_set_activatemode_function(pad, activate_source);
    }
    GST_PAD_SET_PROXY_CAPS(pad);
    GST_PAD_SET_PROXY_ALLOCATION(pad);
    gst_element_add_pad(self, pad);
    return pad;
  }
};

void FilterElement::add_pad_templates(GstElementClass* type) {
  const CapsPtr caps = supported_caps();
  add_pad_template(type, "sink", GST_PAD_SINK, caps.get());
  add_pad_template(type, "src", GST_PAD_SRC, caps.get());
}

FilterElement::FilterElement(GstElement* self)
    : ElementBase(self),
      sink_pad_(PadCallbacks::add_pad(self, "sink")),
      source_pad_(PadCallbacks::add_pad(self, "src")),
      stream_label_(self, sink_pad_, source_pad_) {}

GstStateChangeReturn FilterElement::change_state(GstStateChange change) {
  const bool is_prepared = guarded(self(), [&] { prepare_state_change(change); });
  const GstStateChangeReturn result = is_prepared ? ElementBase::change_state(change) : GST_STATE_CHANGE_FAILURE;
  const bool failed_start = change == GST_STATE_CHANGE_READY_TO_PAUSED && result == GST_STATE_CHANGE_FAILURE;
  if (failed_start || change == GST_STATE_CHANGE_PAUSED_TO_READY) {
    // An error here is posted, but does not keep the element from stopping.
    guarded(self(), [&] {
      qos_blocker_.unblock();
      stop();
    });
  }
  return result;
}

void FilterElement::prepare_state_change(GstStateChange change) {
  if (change != GST_STATE_CHANGE_NULL_TO_READY && change != GST_STATE_CHANGE_READY_TO_PAUSED) return;
  stream_label_.forget_origin();
  stream_label_.refresh();
  if (change == GST_STATE_CHANGE_NULL_TO_READY) {
    open();
  } else {
    watch_filters(sink_pad_);
    start();
  }
}

// The caps event comes again whenever something upstream is relinked.
void FilterElement::follow_neighbours(GstEvent* event) {
  stream_label_.set_origin(origin_);
  if (GST_EVENT_TYPE(event) != GST_EVENT_STREAM_START && GST_EVENT_TYPE(event) != GST_EVENT_CAPS) return;
  stream_label_.refresh();
  qos_blocker_.block_upstream(sink_pad_);
}

void FilterElement::follow_format(GstEvent* event) {
  std::optional<VideoFormat> changed;
  if (GST_EVENT_TYPE(event) == GST_EVENT_CAPS) {
    GstCaps* caps = nullptr;
    gst_event_parse_caps(event, &caps);
    changed.emplace(caps);
    watch_filters(sink_pad_);
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_TAG) {
    GstTagList* tags = nullptr;
    gst_event_parse_tag(event, &tags);
    orientation_ = orientation_in(tags).value_or(orientation_);
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) {
    // Even a repeated stream-start event is followed by its tags again.
    orientation_ = {};
  } else {
    return;
  }
  if (!changed && format_ && format_->orientation != orientation_) changed = *format_;
  if (!changed) return;
  changed->orientation = orientation_;
  format_ = std::make_shared<const VideoFormat>(*changed);
}

void FilterElement::follow_stream(GstEvent* event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) {
    const gchar* id = nullptr;
    gst_event_parse_stream_start(event, &id);
    const std::string text = id != nullptr ? id : "";
    if (std::exchange(stream_id_, text) != text) origin_ = {};
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT) {
    gst_event_copy_segment(event, &segment_);
  } else if (std::optional<StreamOrigin> origin = parse_origin_event(event, stream_id_)) {
    origin_ = std::move(*origin);
    ElementLog(self()).info("The stream comes from ", origin_.place);
  }
}

std::optional<std::uint64_t> FilterElement::stream_time(GstBuffer* buffer) const {
  if (!GST_BUFFER_PTS_IS_VALID(buffer)) return std::nullopt;
  if (segment_.format != GST_FORMAT_TIME) return GST_BUFFER_PTS(buffer);
  guint64 time = 0;
  // A frame that begins before the video does is shown at its start.
  return gst_segment_to_stream_time_full(&segment_, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer), &time) > 0 ? time : 0;
}

bool FilterElement::event(GstPad* pad, EventPtr event) {
  return gst_pad_event_default(pad, GST_OBJECT(self()), event.release()) != FALSE;
}

bool FilterElement::query(GstPad* pad, GstQuery* query) {
  return gst_pad_query_default(pad, GST_OBJECT(self()), query) != FALSE;
}

}  // namespace gsttorch
