// Thresholding, ranking and NMS on the CPU.
#pragma once

#include <cstdint>
#include <vector>

#include "cuda/portable/boxes.hpp"

namespace gsttorch {

// One box more than is ever reported, which shows whether any was left out.
inline constexpr int kMaxSelected = kMaxDetections + 1;

struct BoxFilter {
  BoxLimits limits;
  std::vector<std::uint8_t> wanted;  // A byte for each of the model's classes.
};

struct SelectedBoxes {
  std::vector<Candidate> boxes;  // Best first.
  bool not_a_number = false;     // The model's output held NaN.
  bool all_rows_pass = false;    // The rows come with a class id, and each is over the threshold, wanted or not.
  // The masks and keypoints of the first boxes, one record after another, as cuda/portable/extras.hpp describes them.
  std::vector<std::uint32_t> records;
};

// Selects the boxes of one image. cuda::select_boxes gives the same result on a GPU.
SelectedBoxes select_on_cpu(const DetectionTables<Space::host>& tables, int image, const BoxFilter& filter);

}  // namespace gsttorch
