#include "gst/files/file_output.hpp"

#include <gst/video/video.h>

#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/stream_origin.hpp"

namespace gsttorch::files {

FileOutput::FileOutput(SourcePad& pad, std::string stream_name) : pad_(pad), stream_name_(std::move(stream_name)) {}

void FileOutput::begin_file(const std::string& path) {
  file_ = {};
  file_.path = path;
}

void FileOutput::send_caps(GstCaps* caps) {
  if (flow_ != GST_FLOW_OK || (file_.caps && gst_caps_is_equal(file_.caps.get(), caps) != FALSE)) return;
  if (file_.stream_id.empty()) file_.stream_id = pad_.start_stream();
  file_.caps.reset(gst_caps_ref(caps));
  send(gst_event_new_caps(caps));
}

void FileOutput::set_tags(TagsPtr tags) {
  (gst_tag_list_get_scope(tags.get()) == GST_TAG_SCOPE_GLOBAL ? file_.global_tags : file_.stream_tags) =
      std::move(tags);
  file_.has_new_tags = true;
}

// The orientation is always stated, since some elements keep the last one that they were told.
void FileOutput::send_tags() {
  GstTagList* own = file_.stream_tags ? gst_tag_list_copy(file_.stream_tags.get()) : gst_tag_list_new_empty();
  const gchar* orientation = file_.orientation.c_str();
  if (file_.global_tags) {
    gst_tag_list_peek_string_index(file_.global_tags.get(), GST_TAG_IMAGE_ORIENTATION, 0, &orientation);
    send(gst_event_new_tag(gst_tag_list_ref(file_.global_tags.get())));
  }
  gst_tag_list_add(own, GST_TAG_MERGE_KEEP, GST_TAG_IMAGE_ORIENTATION, orientation, nullptr);
  send(gst_event_new_tag(own));
}

// Timestamps equal running time, since encoders use only timestamps. Stream time is the position in the file.
void FileOutput::send_segment(GstClockTime position) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.start = segment.position = segment.base = last_end_;
  segment.time = position;
  file_.offset = GST_CLOCK_DIFF(position, last_end_);
  send(gst_event_new_segment(&segment));
  send(make_origin_event({stream_name_, file_.path, true}, file_.stream_id).release());
  // An encoder would otherwise move frames of the last file behind this segment, and its muxer would clip them.
  if (std::exchange(has_segment_, true)) {
    send(gst_video_event_new_downstream_force_key_unit(last_end_, position, last_end_, FALSE, 0));
  }
}

GstClockTime FileOutput::running_time_of(std::optional<GstClockTime> position) {
  if (file_.frames == 0 || !position) return last_end_;
  const GstClockTimeDiff step = GST_CLOCK_DIFF(last_start_, *position + file_.offset);
  if (step > 0) return last_start_ + step;
  // A small step back is jitter. A large one is where two recordings were joined.
  if (step > -GST_SECOND / 2) return last_start_ + GST_MSECOND;
  file_.offset = GST_CLOCK_DIFF(*position, last_end_);
  return last_end_;
}

void FileOutput::send_frame(BufferPtr frame, std::optional<GstClockTime> position) {
  if (flow_ != GST_FLOW_OK) return;
  frame = writable(std::move(frame));
  if (file_.frames == 0) {
    send_segment(position.value_or(0));
    GST_BUFFER_FLAG_SET(frame.get(), GST_BUFFER_FLAG_DISCONT);
  }
  if (std::exchange(file_.has_new_tags, false)) send_tags();
  frame->pts = last_start_ = running_time_of(position);
  frame->dts = GST_CLOCK_TIME_NONE;
  last_end_ = last_start_ + frame->duration;
  ++file_.frames;
  stop_flow(pad_.push(std::move(frame)));
}

void FileOutput::end() {
  if (!has_segment_) {
    if (file_.stream_id.empty()) file_.stream_id = pad_.start_stream();
    send_segment(0);
  }
  send(gst_event_new_eos());
}

void FileOutput::stop_flow(GstFlowReturn reason) {
  GstFlowReturn flowing = GST_FLOW_OK;
  flow_.compare_exchange_strong(flowing, reason);
}

void FileOutput::refuse(GstCaps* caps) {
  file_.caps.reset(gst_caps_ref(caps));
  stop_flow(GST_FLOW_NOT_NEGOTIATED);
}

void FileOutput::check_flow() const {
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
