// Makes one detector's result for a frame from the results of its views, and records what it has not looked at.
#pragma once

#include <memory>
#include <vector>

#include "engine/core/frame_analysis.hpp"
#include "engine/regions/plan.hpp"

namespace gsttorch {

// What held for a frame when it was submitted.
struct DetectorFrame {
  View area;  // The region of the frame.
  RegionPlan plan;
  std::shared_ptr<const Vocabulary> vocabulary;
  int max_detections = 0;
  bool keeps_surplus = false;      // The objects past max_detections stay, as unreported ones.
  bool reports_fragments = false;  // What the merging of tiles leaves out is among the objects.
};

// `results` has one for each of the plan's views, and at least one of them is inferred.
FrameAnalysis merge_frame(const DetectorFrame& frame, std::vector<FrameAnalysis> results);

// Adds the children to a frame that holds their parents, with one entry of coverage. `results` is empty if the frame
// was skipped. The frame's `source` stays as the parents' detector left it. Returns whether all that was found is
// listed.
bool add_children(FrameAnalysis& analysis, const DetectorFrame& frame, const CropPlanner::Rules& rules,
                  std::vector<FrameAnalysis> results);

}  // namespace gsttorch
