// Chooses the decoder of a connection.
#pragma once

#include <gst/gst.h>

#include <functional>
#include <string>
#include <vector>

namespace gsttorch::camera {

// The names of decoders that opened, and then gave no picture.
using FailedDecoders = std::vector<std::string>;

// The best decoder of `caps` that opens, READY, owned by `bin` and linked to `output`. NVDEC outranks software, and
// those that have failed come last. If there is none, that is an Error.
GstElement* add_decoder(GstBin* bin, GstCaps* caps, GstPad* output, const FailedDecoders& failed);

// Keeps gst-libav from crashing on a pixel format that GStreamer lacks, such as 4:4:0. `on_failure` is called in the
// streaming thread if the decoder fails to negotiate, and must not throw. Probes that are added later see no frames.
void guard_decoder(GstElement* decoder, std::function<void()> on_failure);

std::string factory_name(GstElement* decoder);

bool is_hardware(GstElement* decoder);

}  // namespace gsttorch::camera
