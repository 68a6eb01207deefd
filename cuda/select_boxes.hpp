#pragma once

#include <cstdint>

#include "cuda/portable/boxes.hpp"

namespace gsttorch::cuda {

struct Tally {
  int count = 0;
  int not_a_number = 0;  // Nonzero if the model's output held NaN.
  int sure_rows = 0;     // Those over the threshold, of any class. Counted for Scoring::given alone.
};

// Each pointer leads to one part for each image, side by side.
struct Selection {
  DevicePointer<const Limits> limits;
  DevicePointer<const std::uint8_t> wanted;  // `classes` bytes each.
  DevicePointer<Candidate> scratch;          // `candidates` boxes each.
  DevicePointer<Candidate> ranked;           // Likewise.
  DevicePointer<Tally> scratch_tallies;
  DevicePointer<Candidate> kept;  // `kept_capacity` boxes each, best first.
  DevicePointer<Tally> kept_tallies;
  int kept_capacity = 0;
};

// Thresholds, ranks and suppresses the boxes of `count` images. It is exact however many pass the threshold.
void select_boxes(const Head<Space::device>& head, int count, const Selection& selection, StreamHandle stream);

}  // namespace gsttorch::cuda
