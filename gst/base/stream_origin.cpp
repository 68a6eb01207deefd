#include "gst/base/stream_origin.hpp"
#include "gst/base/event_fields.hpp"

namespace gsttorch {
namespace {

constexpr const char* kOriginEvent = "GstTorchStreamOrigin";

}  // namespace

EventPtr make_origin_event(const StreamOrigin& origin, const std::string& stream_id) {
  GstStructure* fields = gst_structure_new_empty(kOriginEvent);
  set_text_field(fields, "stream-id", stream_id);
  set_text_field(fields, "name", origin.name);
  set_text_field(fields, origin.is_file ? "file" : "address", origin.place);
  return EventPtr(gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, fields));
}

std::optional<StreamOrigin> parse_origin_event(GstEvent* event, const std::string& stream_id) {
  if (gst_event_has_name(event, kOriginEvent) == FALSE || text_field(event, "stream-id") != stream_id) {
    return std::nullopt;
  }
  const std::string file = text_field(event, "file");
  return StreamOrigin{text_field(event, "name"), file.empty() ? text_field(event, "address") : file, !file.empty()};
}

}  // namespace gsttorch
