#include "gst/base/source/source_pad.hpp"

#include <utility>

#include "gst/base/log.hpp"

namespace gsttorch {
namespace {

class ScopedIncrement {
 public:
  explicit ScopedIncrement(std::atomic<int>& count) : count_(count) { ++count_; }
  ~ScopedIncrement() { --count_; }
  ScopedIncrement(const ScopedIncrement&) = delete;
  ScopedIncrement& operator=(const ScopedIncrement&) = delete;

 private:
  std::atomic<int>& count_;
};

}  // namespace

std::string SourcePad::start_stream() {
  // The id is random, because GStreamer's own would be a hash of the URI, password included.
  std::string id = TextPtr(g_uuid_string_random()).get();
  EventPtr start(gst_event_new_stream_start(id.c_str()));
  gst_event_set_group_id(start.get(), gst_util_group_id_next());
  push(std::move(start));
  return id;
}

GstFlowReturn SourcePad::push(BufferPtr frame) {
  ElementLog(element_).trace("Pushing the frame at ", frame->pts, " ns");
  const ScopedIncrement call(calls_downstream_);
  const GstFlowReturn flow = gst_pad_push(pad_, frame.release());
  if (flow != GST_FLOW_OK) ElementLog(element_).debug("Downstream returned ", gst_flow_get_name(flow));
  return flow;
}

void SourcePad::push(EventPtr event) {
  log_stream_event(element_, event.get());
  const ScopedIncrement call(calls_downstream_);
  gst_pad_push_event(pad_, event.release());
}

void SourcePad::push_out_of_band(EventPtr event) {
  if (gst_pad_is_active(pad_) != FALSE) {
    push(std::move(event));
  } else if (const ObjectPtr<GstPad> peer(gst_pad_get_peer(pad_)); peer) {
    const ScopedIncrement call(calls_downstream_);
    gst_pad_send_event(peer.get(), event.release());  // Downstream plays on when only this element is stopped.
  }
}

bool SourcePad::query_peer(GstQuery* query) {
  const ScopedIncrement call(calls_downstream_);
  return gst_pad_peer_query(pad_, query) != FALSE;
}

bool SourcePad::peer_accepts(GstCaps* caps) {
  const QueryPtr query(gst_query_new_accept_caps(caps));
  gboolean accepted = TRUE;
  if (query_peer(query.get())) gst_query_parse_accept_caps_result(query.get(), &accepted);
  return accepted != FALSE;
}

}  // namespace gsttorch
