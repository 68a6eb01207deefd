#include "gst/base/source/decode_pipeline.hpp"

#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {

struct DecodePipelineCallbacks {
  template <class Work>
  static void call(gpointer data, const Work& work) noexcept {
    DecodePipeline& pipeline = *static_cast<DecodePipeline*>(data);
    try {
      work(pipeline);
    } catch (const std::exception& problem) {
      pipeline.listener_.handle_exception(problem);
    }
  }

  static GstFlowReturn chain(GstPad* pad, GstObject* /*parent*/, GstBuffer* buffer) {
    BufferPtr frame(buffer);
    GstFlowReturn flow = GST_FLOW_FLUSHING;
    call(pad->chaindata, [&](DecodePipeline& pipeline) { flow = pipeline.listener_.handle_frame(std::move(frame)); });
    return flow;
  }

  static gboolean event(GstPad* pad, GstObject* /*parent*/, GstEvent* event) {
    EventPtr owned(event);
    call(pad->eventdata, [&](DecodePipeline& pipeline) { pipeline.listener_.handle_event(std::move(owned)); });
    return TRUE;
  }

  static gboolean query(GstPad* pad, GstObject* /*parent*/, GstQuery* query) {
    // The listener checks the caps when their event arrives. If they were refused here, the decoder would fail as it
    // does on damaged video.
    if (GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS) {
      gst_query_set_accept_caps_result(query, TRUE);
      return TRUE;
    }
    bool is_answered = false;
    call(pad->querydata, [&](DecodePipeline& pipeline) { is_answered = pipeline.listener_.handle_query(query); });
    return is_answered ? TRUE : FALSE;
  }

  static GstBusSyncReply message(GstBus* /*bus*/, GstMessage* message, gpointer data) {
    const MiniPtr<GstMessage> owned(message);
    call(data, [&](DecodePipeline& pipeline) {
      const GstMessageType type = GST_MESSAGE_TYPE(message);
      if (type == GST_MESSAGE_NEED_CONTEXT || type == GST_MESSAGE_HAVE_CONTEXT) {
        pipeline.share_context(message);
      } else {
        pipeline.listener_.handle_message(message);
      }
    });
    return GST_BUS_DROP;
  }
};

DecodePipeline::DecodePipeline(GstElement* source, Listener& listener)
    : source_(source),
      listener_(listener),
      sink_(GST_PAD(gst_object_ref_sink(gst_pad_new("decoded", GST_PAD_SINK)))),
      pipeline_(GST_ELEMENT(gst_object_ref_sink(gst_pipeline_new(nullptr)))),
      bus_(gst_element_get_bus(pipeline_.get())) {
  gst_pad_set_chain_function_full(sink(), DecodePipelineCallbacks::chain, this, nullptr);
  gst_pad_set_event_function_full(sink(), DecodePipelineCallbacks::event, this, nullptr);
  gst_pad_set_query_function_full(sink(), DecodePipelineCallbacks::query, this, nullptr);
  gst_pad_set_active(sink(), TRUE);
  gst_bus_set_sync_handler(bus_.get(), DecodePipelineCallbacks::message, this, nullptr);
}

DecodePipeline::~DecodePipeline() {
  gst_bus_set_sync_handler(bus_.get(), nullptr, nullptr, nullptr);
}

void DecodePipeline::stop() const {
  gst_element_set_state(pipeline_.get(), GST_STATE_NULL);
  gst_pad_set_active(sink(), FALSE);
}

// A context that was set on the source serves its decoders. Otherwise the message goes to the application's bins.
void DecodePipeline::share_context(GstMessage* message) const {
  const gchar* wanted = nullptr;
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_NEED_CONTEXT) gst_message_parse_context_type(message, &wanted);
  const MiniPtr<GstContext> given(wanted != nullptr ? gst_element_get_context(source_, wanted) : nullptr);
  if (given) {
    gst_element_set_context(GST_ELEMENT(GST_MESSAGE_SRC(message)), given.get());
  } else {
    gst_element_post_message(source_, gst_message_ref(message));
  }
}

GstElement* add_element(GstBin* bin, const char* factory) {
  GstElement* element = gst_element_factory_make(factory, nullptr);
  if (element == nullptr) {
    throw Error(Error::Kind::bad_setting,
                concat("GStreamer's ", factory, " is missing. Install gst-plugins-base and gst-plugins-good."));
  }
  gst_bin_add(bin, element);
  return element;
}

}  // namespace gsttorch
