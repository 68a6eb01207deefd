#include "gst/camera/parts.hpp"

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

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

}  // namespace gsttorch::camera
