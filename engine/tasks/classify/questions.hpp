// Which of a frame's objects a classifier answers for, which of those it looks at, and how the answers reach them.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/core/frame_analysis.hpp"
#include "engine/inference/crops.hpp"
#include "engine/tasks/classify/voters.hpp"

namespace gsttorch {

// It travels with a frame, from the thread that submits it to the one that collects its results.
struct Questions {
  struct Subject {
    std::optional<int> object;          // Its id. Nothing for the frame as a whole.
    std::size_t index = 0;              // Among the frame's objects.
    std::shared_ptr<TrackVotes> track;  // Null unless it has a track id.
    std::optional<std::size_t> region;  // Nothing unless the model looks at it in this frame.
    float size = 0;                     // The side of its crop.
  };

  std::string name;               // Of the attribute that marks a subject as skipped.
  std::vector<Subject> subjects;  // In the order of their indices.
};

// It belongs to the thread that submits a stream's frames.
class Questioner {
 public:
  struct Rules {
    std::string name;
    CropPlanner::Rules crops;  // If `within` has no class, the model sees the whole frame.
    double interval_seconds = 1;
    bool squeezes_long_lines = false;  // A view that is longer than the input is squeezed, and keeps its height.
  };

  // Call this for every frame. `seconds` never goes back.
  Questions begin_frame(const FrameAnalysis& analysis, double seconds, const Rules& rules);
  // Call this next if the model may run on the frame. It notes each subject's region.
  CropPlan choose_crops(Questions& questions, const FrameAnalysis& analysis, const View& picture, const Rules& rules);

 private:
  Voters voters_;
  CropPlanner planner_;
};

// Counts the votes, and gives each subject its answer or marks it as skipped. `looks` has the result of each region, or
// is empty. Frames must come in order, and on one thread.
void attach_answers(const Questions& questions, std::span<FrameAnalysis> looks, FrameAnalysis& analysis);

}  // namespace gsttorch
