#include "gst/camera/parts.hpp"

#include "engine/error.hpp"
#include "engine/text.hpp"
#include "gst/common/owned.hpp"

namespace gsttorch::camera {

GstElement* add_part(GstBin* bin, const char* factory) {
  GstElement* part = gst_element_factory_make(factory, nullptr);
  if (part == nullptr) {
    throw Error(Error::Kind::bad_setting,
                concat("GStreamer's ", factory, " is missing. Install gst-plugins-base and gst-plugins-good."));
  }
  gst_bin_add(bin, part);
  return part;
}

GstElement* add_reader(GstBin* bin, const Source& source) {
  GstElement* reader = add_part(bin, source.kind == Source::Kind::camera ? "rtspsrc" : "filesrc");
  g_object_set(reader, "location", source.login.location.c_str(), nullptr);
  if (source.kind != Source::Kind::camera) return reader;
  if (!TextPtr(gst_uri_handler_get_uri(GST_URI_HANDLER(reader)))) {
    throw Error(Error::Kind::bad_setting, concat(source.title, " is malformed. Write rtsp://HOST:PORT/PATH."));
  }

  gst_util_set_object_arg(G_OBJECT(reader), "protocols", source.transport);
  const auto timeout_us = static_cast<guint64>(std::chrono::microseconds(source.timeout).count());
  // Silence and reconnecting are the supervisor's business, so rtspsrc's own limits must not come first.
  g_object_set(reader, "latency", static_cast<guint>(source.latency.count()), "timeout", guint64{0}, "tcp-timeout",
               2 * timeout_us, nullptr);
  // mediamtx holds up for a second each client whose name begins with GStreamer.
  g_object_set(reader, "user-agent", "gst-torch (GStreamer)", nullptr);
  // Without times of arrival, the camera's clock drifts from the pipeline's without limit.
  if (g_object_class_find_property(G_OBJECT_GET_CLASS(reader), "tcp-timestamp") != nullptr) {
    g_object_set(reader, "tcp-timestamp", TRUE, nullptr);
  }
  // Apart from the location, which rtspsrc logs.
  if (!source.login.user.empty() || !source.login.password.empty()) {
    g_object_set(reader, "user-id", source.login.user.c_str(), "user-pw", source.login.password.c_str(), nullptr);
  }
  return reader;
}

}  // namespace gsttorch::camera
