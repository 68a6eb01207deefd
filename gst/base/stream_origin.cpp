#include "gst/base/stream_origin.hpp"

namespace gsttorch {
namespace {

constexpr const char* kOriginEvent = "GstTorchStreamOrigin";
constexpr const char* kCameraEvent = "GstTorchCameraState";

// A structure's strings must be UTF-8, and paths need not be.
void set_text(GstStructure* fields, const char* name, const std::string& text) {
  const TextPtr valid(g_utf8_make_valid(text.c_str(), -1));
  gst_structure_set(fields, name, G_TYPE_STRING, valid.get(), nullptr);
}

std::string text_field(GstEvent* event, const char* name) {
  const char* text = gst_structure_get_string(gst_event_get_structure(event), name);
  return text != nullptr ? text : "";
}

}  // namespace

EventPtr make_origin_event(const StreamOrigin& origin, const std::string& stream_id) {
  GstStructure* fields = gst_structure_new_empty(kOriginEvent);
  set_text(fields, "stream-id", stream_id);
  set_text(fields, "name", origin.name);
  set_text(fields, origin.is_file ? "file" : "address", origin.place);
  return EventPtr(gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, fields));
}

std::optional<StreamOrigin> parse_origin_event(GstEvent* event, const std::string& stream_id) {
  if (gst_event_has_name(event, kOriginEvent) == FALSE || text_field(event, "stream-id") != stream_id) {
    return std::nullopt;
  }
  const std::string file = text_field(event, "file");
  return StreamOrigin{text_field(event, "name"), file.empty() ? text_field(event, "address") : file, !file.empty()};
}

EventPtr make_camera_event(const CameraReport& report) {
  GstStructure* fields = gst_structure_new_empty(kCameraEvent);
  set_text(fields, "state", report.state);
  set_text(fields, "reason", report.reason);
  set_text(fields, "name", report.name);
  set_text(fields, "address", report.place);
  return EventPtr(gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_OOB, fields));
}

std::optional<CameraReport> parse_camera_event(GstEvent* event) {
  if (gst_event_has_name(event, kCameraEvent) == FALSE) return std::nullopt;
  return CameraReport{text_field(event, "state"), text_field(event, "reason"), text_field(event, "name"),
                      text_field(event, "address")};
}

}  // namespace gsttorch
