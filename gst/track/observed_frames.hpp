// Tells the frames in which a model looked for objects from those that it skipped.
#pragma once

#include <algorithm>

#include "engine/core/frame_analysis.hpp"
#include "gst/base/video_format.hpp"

namespace gsttorch {

// Some vendors' detectors attach nothing to a frame in which they found nothing. After those, a frame with no metadata
// counts as an empty one, or the last objects would never leave. For the streaming thread.
class ObservedFrames {
 public:
  bool was_observed(GstBuffer* buffer, const FrameAnalysis& analysis) {
    const bool inferred = analysis.source == ObjectSource::inferred;
    marks_empty_frames_ = marks_empty_frames_ || (inferred && analysis.objects.empty()) ||
                          std::ranges::any_of(analysis.coverage, [](const CoverageEntry& entry) {
                            return entry.is_own_detector() && !entry.is_within;
                          });
    return inferred || (!marks_empty_frames_ && !is_gap(buffer));
  }

 private:
  bool marks_empty_frames_ = false;
};

}  // namespace gsttorch
