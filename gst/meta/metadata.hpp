// A frame's objects. The standard metas say which there are, so that other vendors' elements and applications can add
// and remove some. Our own analysis adds what those metas cannot hold.
#pragma once

#include <gst/gst.h>

#include <optional>
#include <span>
#include <vector>

#include "engine/core/detection.hpp"
#include "engine/core/frame_analysis.hpp"

namespace gsttorch {

// A detector's word. An inferred frame also gets the standard metas, even with no objects. The buffer must be writable.
void attach_detections(GstBuffer* buffer, std::shared_ptr<const FrameAnalysis> analysis, Size frame);

// Whoever attached them, clipped to the frame. Nothing if the frame was neither inferred nor predicted.
std::optional<std::vector<Detection>> read_detections(GstBuffer* buffer, Size frame);

enum class Analysis : std::uint8_t {
  none,       // Nothing is known of what the frame shows.
  predicted,  // No model saw it. A tracker has moved on the objects of a recent frame, which may have had none.
  inferred,
};

struct FrameObjects {
  Analysis analysis = Analysis::none;
  bool tracked = false;  // By torchtrack. Another tracker shows only in the objects' ids.
  std::vector<Detection> objects;
  std::vector<unsigned> entries;      // The id of each object's standard entry. Any objects past these have none.
  std::vector<Attribute> attributes;  // Of the frame as a whole.
  std::vector<Detection> unlisted;    // Our detectors found them, but the standard metas do not hold them.
};

// The same objects, and how they came about.
FrameObjects read_objects(GstBuffer* buffer, Size frame);

// What another vendor's detector says of a frame that none of ours has seen. Null if none did.
std::shared_ptr<const FrameAnalysis> import_analysis(GstBuffer* buffer, Size frame);

// `tracked` is the objects that were `given`, in their order; or, if the frame had no analysis, those predicted for it.
// The buffer must be writable.
void attach_tracks(GstBuffer* buffer, const FrameObjects& given, std::span<const Detection> tracked, Size frame);

}  // namespace gsttorch
