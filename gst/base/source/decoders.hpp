// Chooses a source's decoder.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gst/base/owned.hpp"

namespace gsttorch {

// The names of decoders that opened, and then gave no picture.
using FailedDecoders = std::vector<std::string>;

// Returns the element factories of a kind that may be autoplugged, highest rank first.
std::vector<ObjectPtr<GstElementFactory>> ranked_factories(GstElementFactoryListType kind);

// Adds the best decoder for `caps` that opens to `bin`, in READY and linked to `output`. NVDEC outranks software, and
// decoders that have failed come last. Throws an Error if there is none.
GstElement* add_decoder(GstBin* bin, GstCaps* caps, GstPad* output, const FailedDecoders& failed);

// Keeps gst-libav from crashing on a pixel format that GStreamer lacks, such as 4:4:0. `on_failure` is called in the
// streaming thread if the decoder fails to negotiate, and must not throw. Probes that are added later see no frames.
void guard_decoder(GstElement* decoder, std::function<void()> on_failure);

std::string factory_name(GstElement* decoder);

bool is_hardware(GstElement* decoder);

}  // namespace gsttorch
