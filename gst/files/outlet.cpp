#include "gst/files/outlet.hpp"

#include <gst/video/video.h>

#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/stream_origin.hpp"

namespace gsttorch::files {

Outlet::Outlet(GstElement* element, GstPad* pad, std::string stream_name)
    : element_(element), pad_(pad), stream_name_(std::move(stream_name)) {}

void Outlet::begin_file(const std::string& path) {
  file_ = {};
  file_.path = path;
}

void Outlet::start_stream() {
  file_.stream_id = TextPtr(g_uuid_string_random()).get();
  GstEvent* start = gst_event_new_stream_start(file_.stream_id.c_str());
  gst_event_set_group_id(start, gst_util_group_id_next());
  send(start);
}

bool Outlet::accepts(GstCaps* caps) const {
  const QueryPtr offer(gst_query_new_accept_caps(caps));
  gboolean accepted = TRUE;  // A downstream that gives no answer shows its state in the flow of the next frame.
  if (gst_pad_peer_query(pad_, offer.get()) != FALSE) gst_query_parse_accept_caps_result(offer.get(), &accepted);
  return accepted != FALSE;
}

void Outlet::send_caps(GstCaps* caps) {
  if (flow_ != GST_FLOW_OK || (file_.caps && gst_caps_is_equal(file_.caps.get(), caps) != FALSE)) return;
  if (file_.stream_id.empty()) start_stream();
  file_.caps.reset(gst_caps_ref(caps));
  send(gst_event_new_caps(caps));
}

void Outlet::set_tags(TagsPtr tags) {
  (gst_tag_list_get_scope(tags.get()) == GST_TAG_SCOPE_GLOBAL ? file_.global_tags : file_.stream_tags) =
      std::move(tags);
  file_.has_new_tags = true;
}

// The orientation is always stated, since some elements keep the last one that they were told.
void Outlet::send_tags() {
  GstTagList* own = file_.stream_tags ? gst_tag_list_copy(file_.stream_tags.get()) : gst_tag_list_new_empty();
  const gchar* orientation = file_.orientation.c_str();
  if (file_.global_tags) {
    gst_tag_list_peek_string_index(file_.global_tags.get(), GST_TAG_IMAGE_ORIENTATION, 0, &orientation);
    send(gst_event_new_tag(gst_tag_list_ref(file_.global_tags.get())));
  }
  gst_tag_list_add(own, GST_TAG_MERGE_KEEP, GST_TAG_IMAGE_ORIENTATION, orientation, nullptr);
  send(gst_event_new_tag(own));
}

// Timestamps equal running time, since encoders go by timestamps alone. Stream time is the place in the file.
void Outlet::send_segment(GstClockTime place) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.start = segment.position = segment.base = last_end_;
  segment.time = place;
  file_.offset = GST_CLOCK_DIFF(place, last_end_);
  send(gst_event_new_segment(&segment));
  send(make_origin_event({stream_name_, file_.path, true}, file_.stream_id).release());
  // An encoder would otherwise move frames of the last file behind this segment, and its muxer would clip them.
  if (std::exchange(has_segment_, true)) {
    send(gst_video_event_new_downstream_force_key_unit(last_end_, place, last_end_, FALSE, 0));
  }
}

GstClockTime Outlet::running_time_of(std::optional<GstClockTime> place) {
  if (file_.frames == 0 || !place) return last_end_;
  const GstClockTimeDiff step = GST_CLOCK_DIFF(last_start_, *place + file_.offset);
  if (step > 0) return last_start_ + step;
  // A small step back is jitter. A large one is where two recordings were joined.
  if (step > -GST_SECOND / 2) return last_start_ + GST_MSECOND;
  file_.offset = GST_CLOCK_DIFF(*place, last_end_);
  return last_end_;
}

void Outlet::send_frame(BufferPtr frame, std::optional<GstClockTime> place) {
  if (flow_ != GST_FLOW_OK) return;
  frame = writable(std::move(frame));
  if (file_.frames == 0) {
    send_segment(place.value_or(0));
    GST_BUFFER_FLAG_SET(frame.get(), GST_BUFFER_FLAG_DISCONT);
  }
  if (std::exchange(file_.has_new_tags, false)) send_tags();
  frame->pts = last_start_ = running_time_of(place);
  frame->dts = GST_CLOCK_TIME_NONE;
  last_end_ = last_start_ + frame->duration;
  ++file_.frames;
  halt(gst_pad_push(pad_, frame.release()));
}

void Outlet::end() {
  if (!has_segment_) {
    if (file_.stream_id.empty()) start_stream();
    send_segment(0);
  }
  send(gst_event_new_eos());
}

void Outlet::halt(GstFlowReturn reason) {
  GstFlowReturn flowing = GST_FLOW_OK;
  flow_.compare_exchange_strong(flowing, reason);
}

void Outlet::refuse(GstCaps* caps) {
  file_.caps.reset(gst_caps_ref(caps));
  halt(GST_FLOW_NOT_NEGOTIATED);
}

void Outlet::check_flow() const {
  if (flow_ == GST_FLOW_NOT_LINKED)
    throw Error(Error::Kind::bad_setting, "Nothing takes the frames. Link them to a sink.");
  if (flow_ != GST_FLOW_NOT_NEGOTIATED && flow_ != GST_FLOW_NOT_SUPPORTED) return;
  throw Error(
      Error::Kind::bad_frame,
      concat("Downstream does not take the frames of \"", file_.path,
             "\". Files differ in size and format, so put videoconvertscale and a caps filter before an element "
             "that cannot follow."),
      TextPtr(gst_caps_to_string(file_.caps.get())).get());
}

}  // namespace gsttorch::files
