// Crowded scenes with masks, keypoints or angles, for the tests of both devices.
#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include "engine/tasks/detect/layout.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {

// Adds an output of random eighths from -1 to 1. Every device sums their products exactly.
inline TableLocation add_table(SampleOutput& output, int images, std::ptrdiff_t rows, std::ptrdiff_t columns) {
  std::mt19937 random(output.tensors.size());
  for (float& value : output.tensors.emplace_back(images * rows * columns))
    value = static_cast<float>(random() % 17) / 8 - 1;
  return {static_cast<int>(output.tensors.size()) - 1, 0, rows * columns, columns, 1};
}

// Its boxes reach past both ends of its input.
inline SampleOutput sample_with_extras(int images, int rows, MaskForm form, int keypoints) {
  SampleOutput output("yolov8", images, rows, 3, 1);
  ExtrasMapping& extras = output.mapping.extras;
  extras.input = {200, 180};
  extras.format = {.keypoints = keypoints, .keypoint_values = 3, .mask_form = form};
  if (keypoints > 0) extras.keypoints = add_table(output, images, rows, extras.format.keypoint_words());
  if (form == MaskForm::none) return output;
  const Size size = extras.format.mask_size = form == MaskForm::in_box ? Size{7, 5} : Size{50, 45};
  const int cells = size.width * size.height;
  if (form == MaskForm::prototypes) {
    extras.format.prototypes = 11;
    extras.prototypes = add_table(output, images, extras.format.prototypes, cells);
  } else {
    extras.format.mask_threshold = 0.5F;
  }
  extras.masks = add_table(output, images, rows, form == MaskForm::prototypes ? extras.format.prototypes : cells);
  return output;
}

inline SampleOutput sample_with_angles(int images, int rows, unsigned seed) {
  SampleOutput output("yolov8", images, rows, 3, seed);
  output.mapping.format.is_rotated = true;
  output.mapping.angles = add_table(output, images, rows, 1);
  return output;
}

inline Outputs<Space::host> pointers_of(const SampleOutput& output) {
  Outputs<Space::host> pointers;
  pointers.reserve(output.tensors.size());
  for (const std::vector<float>& tensor : output.tensors) pointers.emplace_back(tensor.data());
  return pointers;
}

}  // namespace gsttorch::test
