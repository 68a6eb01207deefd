// Sorts a drawing into the bins that it touches, so that the GPU's work grows only with what is painted.
#pragma once

#include <span>
#include <vector>

#include "cuda/portable/paint.hpp"

namespace gsttorch {

struct Bins {
  std::vector<Bin> bins;  // None is empty.
  std::vector<int> entries;
};

// The inside of a box, and the surroundings of a slanted line, get no entries.
Bins sort_into_bins(std::span<const Figure> figures, const PaintData& data, Size frame);
Bins sort_into_bins(std::span<const Patch> patches, Size frame);

}  // namespace gsttorch
