#pragma once

#include <cstdint>

#include "cuda/portable/extras.hpp"
#include "cuda/select_boxes.hpp"

namespace gsttorch::cuda {

// What is asked for one image. The kernel stops early at the last kept box, or at the first record that does not fit.
struct ExtrasRequest {
  int first = 0;  // The ranks of the boxes.
  int end = 0;
  int not_a_number = 0;  // The kernel sets it if it meets NaN or infinity.
};

// Each array has one section for each image of the batch.
struct ExtrasBuffers {
  Survivors survivors;
  DevicePointer<ExtrasRequest> requests;
  DevicePointer<std::uint32_t> records;  // `capacity` words each, with the records one after another.
  int capacity = 0;
};

// Writes the records of the boxes that select_boxes() has kept for `count` images.
void gather_extras(const ExtrasTables<Space::device>& tables, int count, const ExtrasBuffers& buffers,
                   StreamHandle stream);

}  // namespace gsttorch::cuda
