#pragma once

#include <gst/gst.h>

#include <atomic>

#include "gst/camera/frame_counters.hpp"

namespace gsttorch::camera {

// Sets `queue` up as a buffer of coded frames that never blocks the camera. Once it is full, frames are dropped up to
// the next key frame, so a blocked downstream costs neither memory nor a damaged picture. `counters` counts the drops,
// as overload only once `is_decoding` is set.
void make_backlog(GstElement* source, GstElement* queue, FrameCounters& counters, const std::atomic<bool>& is_decoding);

guint frames_in(GstElement* queue);

// Whether it holds more than the few frames that may come at once.
bool is_backed_up(GstElement* queue);

}  // namespace gsttorch::camera
