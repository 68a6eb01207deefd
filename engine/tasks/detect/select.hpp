#pragma once

#include <vector>

#include "cuda/portable/boxes.hpp"

namespace gsttorch {

// One more than is ever reported, which shows whether any was left out.
inline constexpr int kMostSelected = kMostDetections + 1;

// One element's own choice of boxes.
struct Filter {
  Limits limits;
  std::vector<std::uint8_t> wanted;  // A byte for each of the model's classes.
  int reported = kMostDetections;    // Boxes past this many are surplus.
};

struct Selected {
  std::vector<Candidate> boxes;  // Best first.
  bool not_a_number = false;     // The model's output held NaN.
  bool fills_rows = false;       // Its rows come with a class, and each is over the threshold, wanted or not.
};

// Thresholds, ranks and suppresses the boxes of one image. The twin of cuda::select_boxes.
Selected select_on_cpu(const Head<Space::host>& head, int image, const Filter& filter);

}  // namespace gsttorch
