// The meta in which FrameAnalysis travels. It follows the picture through filters that say how they move it, and is
// dropped by those that do not.
#pragma once

#include <gst/gst.h>

#include <optional>
#include <vector>

#include "engine/core/frame_analysis.hpp"

namespace gsttorch {

struct CarriedAnalysis : PlacedAnalysis {
  // Before GStreamer 1.28, a scaler does not say whether it adds borders, and moves standard entries as if it did not.
  std::optional<bool> next_scaler_adds_borders;
  bool entries_misplaced = false;

  // While the frame is in a videoflip or a videocrop.
  struct BeforeMove {
    PicturePlacement placement;
    const GstMemory* pixels = nullptr;  // Only to compare.
  };
  std::optional<BeforeMove> before_move;
};

// The buffer must be writable.
void attach_analysis(GstBuffer* buffer, std::shared_ptr<const FrameAnalysis> analysis, Size frame);

// In PlacedAnalysis's order. A placement that does not end in a frame of this size is marked as unknown.
std::vector<CarriedAnalysis> read_analyses(GstBuffer* buffer, Size frame);

// They may be changed if the buffer is writable.
std::vector<CarriedAnalysis*> analyses_on(GstBuffer* buffer);

}  // namespace gsttorch
