// The meta that carries a buffer's FrameAnalysis. It follows the picture through filters that say how they move it.
// After a filter that does not, only the zones' results and the frame's own attributes are left, and a note that the
// detections were lost.
#pragma once

#include <gst/gst.h>

#include <memory>
#include <optional>

#include "gst/meta/linked_analysis.hpp"

namespace gsttorch {

struct AnalysisMeta {
  // Copies of a buffer share the value, so a change replaces it.
  std::shared_ptr<const LinkedAnalysis> value;

  // The other fields serve the pad probes of filter_watch.hpp.
  struct BeforeMove {
    std::shared_ptr<const LinkedAnalysis> value;
    const GstMemory* pixels = nullptr;  // Only for comparing.
  };
  std::optional<BeforeMove> before_move;  // Set while the frame is in a videoflip or a videocrop.
  bool is_in_upload = false;              // Set while the frame is in a cudaupload.
  std::optional<bool> next_scaler_adds_borders;
  std::optional<FrameTransform> last_transform;
};

// Null if the buffer has none. The meta may be changed if the buffer is writable.
AnalysisMeta* find_analysis_meta(GstBuffer* buffer);

// Replaces the buffer's analysis. The buffer must be writable.
void store_analysis(GstBuffer* buffer, LinkedAnalysis value);

}  // namespace gsttorch
