#pragma once

#include <cstdint>

#include "cuda/portable/boxes.hpp"

namespace gsttorch::cuda {

struct BoxCounts {
  int count = 0;
  int not_a_number = 0;         // Nonzero if the model's output held NaN.
  int rows_over_threshold = 0;  // Of any class. It is counted only for Scoring::given.
  int kept = 0;                 // The boxes that survive NMS.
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

// The kept boxes as select_boxes() leaves them in device memory, until its next call.
struct Survivors {
  DevicePointer<const Candidate> boxes;   // SelectionBuffers::scratch.
  int stride = 0;                         // From one image's boxes to the next one's.
  DevicePointer<const BoxCounts> counts;  // SelectionBuffers::scratch_counts.
};

// Thresholds, ranks and suppresses the boxes of `count` images. It is exact however many pass the threshold.
void select_boxes(const DetectionTables<Space::device>& tables, int count, const SelectionBuffers& buffers,
                  StreamHandle stream);

}  // namespace gsttorch::cuda
