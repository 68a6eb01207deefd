#pragma once

#include <cstdint>

#include "cuda/portable/boxes.hpp"

namespace gsttorch::cuda {

struct BoxCounts {
  int count = 0;
  int not_a_number = 0;         // Nonzero if the model's output held NaN.
  int rows_over_threshold = 0;  // Of any class. It is counted only for Scoring::given.
};

// Each array has one section for each image of the batch.
struct SelectionBuffers {
  DevicePointer<const BoxLimits> limits;
  DevicePointer<const std::uint8_t> wanted;  // `classes` bytes each.
  DevicePointer<Candidate> scratch;          // `candidates` boxes each.
  DevicePointer<Candidate> ranked;           // Likewise.
  DevicePointer<BoxCounts> scratch_counts;
  DevicePointer<Candidate> kept;  // `kept_capacity` boxes each, best first.
  DevicePointer<BoxCounts> kept_counts;
  int kept_capacity = 0;
};

// Thresholds, ranks and suppresses the boxes of `count` images. It is exact however many pass the threshold.
void select_boxes(const DetectionTables<Space::device>& tables, int count, const SelectionBuffers& buffers,
                  StreamHandle stream);

}  // namespace gsttorch::cuda
