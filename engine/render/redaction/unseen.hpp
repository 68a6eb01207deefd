// Finds the areas in which no model looked, since those must be redacted too.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "engine/core/frame_analysis.hpp"
#include "engine/labels/class_choice.hpp"

namespace gsttorch {

struct Unseen {
  std::vector<Rect> pictures;  // Where an object of a chosen class may be, unknown to us. Skipped ones may overlap.
  std::vector<Rect> margins;   // Where no picture lies that we know of, as in a scaler's borders.
};

// With no class chosen, every detector must have looked.
Unseen unseen_areas(const FrameAnalysis& analysis, const ClassChoice& classes);

// A sentence for the user, if every detector has results for the frame but one has not seen all of it.
std::optional<std::string_view> why_partly_unseen(const FrameAnalysis& analysis);

}  // namespace gsttorch
