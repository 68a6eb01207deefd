// A detector's extras are its masks and keypoints. They are read only for the boxes that are kept. Each such box gets a
// record of 32-bit words: its keypoints as floats, then a byte for each mask cell around it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cuda/portable/boxes.hpp"

namespace gsttorch {

enum class MaskForm : std::uint8_t {
  none,
  prototypes,   // A row has a coefficient for each prototype, and the prototypes cover the input.
  whole_input,  // A row has a grid that covers the input.
  in_box,       // A row has a grid that covers its box.
};

struct ExtrasFormat {
  int keypoints = 0;
  int keypoint_values = 2;  // The x, the y, and perhaps a confidence.
  MaskForm mask_form = MaskForm::none;
  Size mask_size;  // In cells.
  int prototypes = 0;
  float mask_threshold = 0;  // The value on the outline: 0 for logits, and 0.5 for probabilities.
  // Quarters of a cell for each pixel of the input.
  float quarters_x = 1;
  float quarters_y = 1;

  GSTTORCH_PORTABLE bool has_masks() const { return mask_form != MaskForm::none; }
  GSTTORCH_PORTABLE bool has_any() const { return has_masks() || keypoints > 0; }
  GSTTORCH_PORTABLE int keypoint_words() const { return keypoints * keypoint_values; }
  GSTTORCH_PORTABLE int record_words(const Rect& window) const {
    return keypoint_words() + (window.width * window.height + 3) / 4;
  }
};

// Where a batch's extras lie.
template <Space S>
struct ExtrasTables {
  ExtrasFormat format;
  int candidates_per_row = 1;
  Table<S> keypoints;
  Table<S> masks;       // Each row has its coefficients, or its grid line by line.
  Table<S> prototypes;  // A row for each prototype, with its grid line by line.
};

// The cells of the mask that a box needs. The CPU and the GPU must agree on them exactly, so the only rounding is that
// of one product.
GSTTORCH_PORTABLE inline Rect mask_window(const ExtrasFormat& format, const Box& box) {
  if (!format.has_masks()) return {};
  const auto [width, height] = format.mask_size;
  if (format.mask_form == MaskForm::in_box) {
    // Around a grid of probabilities lies a border of zeros, which the outline is interpolated with.
    const int border = format.mask_threshold > 0 ? 1 : 0;
    return {-border, -border, width + 2 * border, height + 2 * border};
  }
  // Interpolation reaches half a cell past the box, and Ultralytics shifts a mask by up to 0.6 of a cell.
  constexpr int kMarginInQuarters = 5;
  const auto cell = [](float edge, float quarters, int margin, int cells) {
    const int quarter = static_cast<int>(clamped(edge * quarters, 0, static_cast<float>(4 * cells)));
    return std::min(std::max(quarter + margin, 0) / 4, cells - 1);
  };
  const int x = cell(box.left, format.quarters_x, -kMarginInQuarters, width);
  const int y = cell(box.top, format.quarters_y, -kMarginInQuarters, height);
  return {x, y, std::max(cell(box.right, format.quarters_x, kMarginInQuarters, width) - x, 0) + 1,
          std::max(cell(box.bottom, format.quarters_y, kMarginInQuarters, height) - y, 0) + 1};
}

// The signed value of the window's cell with that index. It is positive inside the object.
template <Space S>
GSTTORCH_PORTABLE float mask_cell(const ExtrasTables<S>& tables, int image, int row, const Rect& window, int index) {
  const ExtrasFormat& format = tables.format;
  const int x = window.x + index % window.width;
  const int y = window.y + index / window.width;
  if (!Rect{0, 0, format.mask_size.width, format.mask_size.height}.contains(x, y)) return -format.mask_threshold;
  const int cell = y * format.mask_size.width + x;
  if (format.mask_form != MaskForm::prototypes) return tables.masks.at(image, row, cell) - format.mask_threshold;
  float sum = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
  for (int i = 0; i < format.prototypes; ++i)
    sum += tables.masks.at(image, row, i) * tables.prototypes.at(image, i, cell);
  return sum;
}

// A mask is scaled so that its largest magnitude fills a byte. Its outline does not depend on the scale, and models
// differ widely in theirs.
GSTTORCH_PORTABLE inline float mask_gain(float peak) {
  return 127 / fmaxf(peak, 1e-30F);
}

// A value that is not 0 keeps its sign.
GSTTORCH_PORTABLE inline std::int8_t mask_byte(float value, float gain) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and lround would not vectorise.
  const int magnitude = std::max(static_cast<int>(fabsf(value) * gain + 0.5F), value != 0 ? 1 : 0);
  return static_cast<std::int8_t>(value > 0 ? magnitude : -magnitude);
}

}  // namespace gsttorch
