#include "gst/base/source/source_element.hpp"

#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/messages.hpp"

namespace gsttorch {
namespace {

// The pad itself records a request to renegotiate. QoS goes no further, so a slow sink makes no decoder drop frames.
gboolean handle_upstream_event(GstPad* /*pad*/, GstObject* /*parent*/, GstEvent* event) {
  const EventPtr owned(event);
  const GstEventType type = GST_EVENT_TYPE(event);
  return type == GST_EVENT_LATENCY || type == GST_EVENT_RECONFIGURE || type == GST_EVENT_QOS ? TRUE : FALSE;
}

}  // namespace

void SourceElement::add_pad_templates(GstElementClass* type) {
  const CapsPtr caps(gst_caps_from_string("video/x-raw(memory:CUDAMemory); video/x-raw; video/x-raw(ANY)"));
  add_pad_template(type, "src", GST_PAD_SRC, caps.get());
}

SourceElement::SourceElement(GstElement* self)
    : ElementBase(self), pad_(self, gst_pad_new_from_template(gst_element_get_pad_template(self, "src"), "src")) {
  gst_pad_set_query_function(pad_.get(), on_query);
  gst_pad_set_event_function(pad_.get(), handle_upstream_event);
  gst_pad_use_fixed_caps(pad_.get());
  gst_element_add_pad(self, pad_.get());
  GST_OBJECT_FLAG_SET(self, GST_ELEMENT_FLAG_SOURCE);
}

GstStateChangeReturn SourceElement::change_state(GstStateChange change) {
  const bool is_start = change == GST_STATE_CHANGE_READY_TO_PAUSED;
  if (is_start) {
    std::shared_ptr<SourceThread> made = make_thread(pad_);
    const std::scoped_lock lock(thread_mutex_);
    thread_.swap(made);
  }
  const std::shared_ptr<SourceThread> running = thread();
  const GstStateChangeReturn result = ElementBase::change_state(change);
  if (is_start && result == GST_STATE_CHANGE_FAILURE) stop_thread();
  if (!running || result == GST_STATE_CHANGE_FAILURE) return result;

  const GstState next = GST_STATE_TRANSITION_NEXT(change);
  running->set_playing(next == GST_STATE_PLAYING);
  if (is_start) running->start();
  if (next < GST_STATE_PAUSED) stop_thread();
  return next == GST_STATE_PAUSED && running->is_live() ? GST_STATE_CHANGE_NO_PREROLL : result;
}

bool SourceElement::send_event(EventPtr event) {
  const std::shared_ptr<SourceThread> running = thread();
  if (!running || GST_EVENT_TYPE(event.get()) != GST_EVENT_EOS) return false;
  ElementLog(self()).info("The application asks for EOS");
  running->end_stream();
  return true;
}

void SourceElement::stop_thread() {
  const std::shared_ptr<SourceThread> running = thread();
  if (running) running->stop();
  const std::scoped_lock lock(thread_mutex_);
  thread_.reset();
}

gboolean SourceElement::on_query(GstPad* pad, GstObject* parent, GstQuery* query) {
  if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY) return gst_pad_query_default(pad, parent, query);
  return guarded(GST_ELEMENT(parent), FALSE, [&]() -> gboolean {
    const std::shared_ptr<SourceThread> running = static_cast<SourceElement&>(element_base_of(parent)).thread();
    if (!running) return FALSE;
    gst_query_set_latency(query, running->is_live() ? TRUE : FALSE, running->latency().count(), GST_CLOCK_TIME_NONE);
    return TRUE;
  });
}

std::shared_ptr<SourceThread> SourceElement::thread() const {
  const std::scoped_lock lock(thread_mutex_);
  return thread_;
}

}  // namespace gsttorch
