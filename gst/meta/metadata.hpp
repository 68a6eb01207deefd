// Reads and writes a buffer's FrameAnalysis. The standard metas are its export. They also decide which objects there
// are, so that other vendors' elements and applications can add, remove, move and relabel objects.
#pragma once

#include <gst/gst.h>

#include <functional>

#include "engine/core/frame_analysis.hpp"

namespace gsttorch {

// The buffer's analysis, with the standard metas imported. A buffer with no metadata gives a blank one.
FrameAnalysis read_analysis(GstBuffer* buffer, Size frame);

// Reads the analysis, lets `change` add to it, and writes it back. New objects and tracks are exported to the standard
// metas. Copies of the buffer do not see the change. The buffer must be writable.
void update_analysis(GstBuffer* buffer, Size frame, const std::function<void(FrameAnalysis&)>& change);

// Adds what one of our models did with the frame. An inferred frame gets a relation meta even if it has no objects.
// The buffer must be writable.
void attach_detections(GstBuffer* buffer, FrameAnalysis found, Size frame);

}  // namespace gsttorch
