// Finds the areas in which no model looked, since those must be redacted too.
#pragma once

#include <vector>

#include "engine/core/frame_analysis.hpp"
#include "engine/labels/class_choice.hpp"

namespace gsttorch {

struct Unseen {
  std::vector<Rect> pictures;  // Where an object of a chosen class may be, unknown to us. They do not overlap.
  std::vector<Rect> margins;   // Where no picture lies that we know of, as in a scaler's borders.
};

// With no class chosen, every detector must have looked.
Unseen unseen_areas(const FrameAnalysis& analysis, const ClassChoice& classes);

}  // namespace gsttorch
