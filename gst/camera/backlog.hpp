#pragma once

#include <gst/gst.h>

#include "gst/camera/tally.hpp"

namespace gsttorch::camera {

// Makes `queue` a store of coded frames that never holds up the camera. Once it is full, frames are dropped up to a
// key frame, so that a blocked downstream costs neither memory nor a damaged picture. `tally` counts them.
void make_backlog(GstElement* queue, Tally& tally);

guint frames_in(GstElement* queue);

// Whether it holds more than the few frames that may come at once.
bool has_built_up(GstElement* queue);

}  // namespace gsttorch::camera
