// Makes the GStreamer elements of a connection. Each is owned by `bin`. A missing plugin is an Error.
#pragma once

#include <gst/gst.h>

namespace gsttorch::camera {

GstElement* add_part(GstBin* bin, const char* factory);

}  // namespace gsttorch::camera
