#include "engine/tasks/detect/gather_extras.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace gsttorch {
namespace {

// The same as mask_cell() for each cell, in an order that can be vectorised.
void weigh_prototypes(const ExtrasTables<Space::host>& tables, int image, int row, const Rect& window,
                      std::span<float> cells) {
  const Table<Space::host>& table = tables.prototypes;
  for (int i = 0; i < tables.format.prototypes; ++i) {
    const float coefficient = tables.masks.at(image, row, i);
    const float* prototype = table.data.get() + image * table.image_stride + i * table.row_stride;
    for (std::ptrdiff_t y = 0; y < window.height; ++y) {
      const float* line = prototype + (window.y + y) * tables.format.mask_size.width + window.x;
      float* sums = &cells[y * window.width];
      for (int x = 0; x < window.width; ++x) sums[x] += coefficient * line[x];
    }
  }
}

// Returns whether all of its values are finite.
bool write_mask(const ExtrasTables<Space::host>& tables, int image, int row, const Rect& window, std::int8_t* bytes) {
  std::vector<float> cells(static_cast<std::size_t>(window.width) * window.height);
  if (tables.format.mask_form == MaskForm::prototypes && tables.prototypes.column_stride == 1) {
    weigh_prototypes(tables, image, row, window, cells);
  } else {
    for (int i = 0; i < std::ssize(cells); ++i) cells[i] = mask_cell(tables, image, row, window, i);
  }
  // The bits of magnitudes are in the order of their values, with infinity and NaN last.
  std::int32_t bits = 0;
  for (const float value : cells) bits = std::max(bits, std::bit_cast<std::int32_t>(std::abs(value)));
  const auto peak = std::bit_cast<float>(bits);
  if (!std::isfinite(peak)) return false;
  std::ranges::transform(cells, bytes, [gain = mask_gain(peak)](float value) { return mask_byte(value, gain); });
  return true;
}

}  // namespace

void gather_extras_on_cpu(const ExtrasTables<Space::host>& tables, int image, int most, SelectedBoxes& selected) {
  const ExtrasFormat& format = tables.format;
  for (int rank = 0; rank < most && rank < std::ssize(selected.boxes); ++rank) {
    const Candidate& box = selected.boxes[rank];
    const int row = box.row / tables.candidates_per_row;
    const Rect window = mask_window(format, box.box);
    const std::size_t start = selected.records.size();
    selected.records.resize(start + format.record_words(window));
    std::uint32_t* record = &selected.records[start];
    for (int i = 0; i < format.keypoint_words(); ++i) {
      const float value = tables.keypoints.at(image, row, i);
      if (!std::isfinite(value)) selected.not_a_number = true;
      record[i] = std::bit_cast<std::uint32_t>(value);
    }
    auto* bytes = reinterpret_cast<std::int8_t*>(record + format.keypoint_words());
    if (format.has_masks() && !write_mask(tables, image, row, window, bytes)) selected.not_a_number = true;
  }
}

}  // namespace gsttorch
