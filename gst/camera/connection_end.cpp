#include "gst/camera/connection_end.hpp"

#include "engine/core/text.hpp"
#include "gst/base/owned.hpp"
#include "gst/base/source/decoders.hpp"

namespace gsttorch::camera {
namespace {

// Returns the flow return behind an "Internal data stream error".
GstFlowReturn flow_return_of(GstMessage* error) {
  const GstStructure* details = nullptr;
  gst_message_parse_error_details(error, &details);
  int flow = GST_FLOW_OK;
  if (details != nullptr) gst_structure_get_int(details, "flow-return", &flow);
  return static_cast<GstFlowReturn>(flow);
}

}  // namespace

// Leaves out the debug text, which may quote the URI.
ConnectionEnd end_for_error(GstMessage* error, GstElement* decoder) {
  const GstFlowReturn flow = flow_return_of(error);
  // NVDEC posts nothing about a profile or size that it lacks, and only fails to negotiate.
  if (decoder != nullptr && (flow == GST_FLOW_NOT_NEGOTIATED ||
                             gst_object_has_as_ancestor(GST_MESSAGE_SRC(error), GST_OBJECT(decoder)) != FALSE)) {
    return end_for_decoder(decoder);
  }
  if (flow == GST_FLOW_ERROR) return {ConnectionEnd::Kind::lost, "The video is damaged."};

  GError* parsed = nullptr;
  gst_message_parse_error(error, &parsed, nullptr);
  const std::unique_ptr<GError, decltype(&g_error_free)> cause(parsed, g_error_free);
  const auto is = [&](GQuark domain, int code) { return g_error_matches(cause.get(), domain, code) != FALSE; };
  std::string text = TextPtr(g_utf8_make_valid(cause->message, -1)).get();
  if (!text.ends_with('.')) text += '.';

  if (is(GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) || is(GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND)) {
    return {ConnectionEnd::Kind::unplayable, concat("No installed GStreamer plugin reads this kind of video. ", text)};
  }
  return {ConnectionEnd::Kind::lost, text};
}

ConnectionEnd end_for_decoder(GstElement* decoder) {
  return {ConnectionEnd::Kind::undecodable,
          concat("The video is damaged, or of a profile or size that ", factory_name(decoder), " cannot decode.")};
}

ConnectionEnd end_for_flow(GstFlowReturn flow, GstPad* source_pad) {
  if (flow == GST_FLOW_NOT_LINKED) return {ConnectionEnd::Kind::refused, "Nothing takes the video. Link it to a sink."};
  if (flow != GST_FLOW_NOT_NEGOTIATED)
    return {ConnectionEnd::Kind::downstream_done, "Downstream takes no more frames."};
  const CapsPtr caps(gst_pad_get_current_caps(source_pad));
  return {ConnectionEnd::Kind::refused, explain_refused_caps(caps.get())};
}

std::string explain_refused_caps(GstCaps* caps) {
  return concat("Downstream does not take the video. Put videoconvertscale after this element, which gives ",
                TextPtr(gst_caps_to_string(caps)).get(), '.');
}

}  // namespace gsttorch::camera
