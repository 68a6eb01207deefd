// An object's outline. It is held at the model's own resolution, so its size does not grow with the frame's.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/core/box.hpp"

namespace gsttorch {

// Signed values, row by row, that are positive inside the object. The outline is where their interpolation is zero.
struct MaskGrid {
  Size size;
  std::vector<std::int8_t> values;
  bool operator==(const MaskGrid&) const = default;
};

// The value at (x, y) of a grid that is stretched over `area`. It is bilinear between the centres of the cells, and the
// outermost cells go on outwards.
GSTTORCH_PORTABLE inline float mask_value(const std::int8_t* values, Size size, const Box& area, float x, float y) {
  const auto cell = [](float share, int cells) {
    return clamped(share * static_cast<float>(cells) - 0.5F, 0, static_cast<float>(cells - 1));
  };
  const float across = cell((x - area.left) / area.width(), size.width);
  const float down = cell((y - area.top) / area.height(), size.height);
  const int column = static_cast<int>(across);
  const int row = static_cast<int>(down);
  const auto in_row = [&](int index) {
    const auto first = static_cast<float>(values[index * size.width + column]);
    const auto second = static_cast<float>(values[index * size.width + std::min(column + 1, size.width - 1)]);
    return first + (second - first) * (across - static_cast<float>(column));
  };
  const float upper = in_row(row);
  return upper + (in_row(std::min(row + 1, size.height - 1)) - upper) * (down - static_cast<float>(row));
}

// A pixel belongs to an object if its centre lies in the object's box, and the mask's value there is positive.
struct Mask {
  std::shared_ptr<const MaskGrid> grid;  // Never null, and never empty.
  Box area;                              // In pixels of the frame. It may reach past the object's box and the frame.
  bool operator==(const Mask& other) const { return area == other.area && *grid == *other.grid; }

  float at(float x, float y) const { return mask_value(grid->values.data(), grid->size, area, x, y); }
};

// The pixels whose centres lie in a box.
GSTTORCH_PORTABLE inline Rect pixels_in(const Box& box) {
  const auto first_from = [](float edge) { return static_cast<int>(ceilf(clamped(edge, -1e6F, 1e6F) - 0.5F)); };
  const int x = first_from(box.left);
  const int y = first_from(box.top);
  return {x, y, std::max(0, first_from(box.right) - x), std::max(0, first_from(box.bottom) - y)};
}

}  // namespace gsttorch
