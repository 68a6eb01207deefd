// The outline of a figure, as a signed distance field. The arithmetic is in integers, but for one square root that
// IEEE 754 rounds exactly, so every device gets the same values.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "engine/core/geometry.hpp"

namespace gsttorch {

// Positions and lengths in this file are in these parts of a pixel. A depth is the distance to the outline, and is
// positive inside it.
inline constexpr int kSubpixels = 16;

// A rectangle with round corners, at any angle. A line with round ends is one too, and so is a disc.
struct RoundedRect {
  static constexpr int kAxisBits = 15;

  int x = 0;  // Of the centre.
  int y = 0;
  int half_width = 0;
  int half_height = 0;
  int radius = 0;
  int cosine = 1 << kAxisBits;
  int sine = 0;

  GSTTORCH_PORTABLE int depth_at(int at_x, int at_y) const {
    const auto past_core = [&](std::int64_t scaled, int half) {
      return ((scaled < 0 ? -scaled : scaled) >> kAxisBits) - (half - radius);
    };
    const std::int64_t dx = at_x - x;
    const std::int64_t dy = at_y - y;
    const std::int64_t along = past_core(dx * cosine + dy * sine, half_width);
    const std::int64_t across = past_core(dy * cosine - dx * sine, half_height);
    if (along <= 0 || across <= 0) return radius - static_cast<int>(std::max(along, across));
    return radius - static_cast<int>(sqrtf(static_cast<float>(along * along + across * across)));
  }
};

// The depths of a mask, at the mask's own resolution. Neighbouring cells differ by no more than their distance.
struct DepthGrid {
  static constexpr int kStepBits = 28;
  static constexpr int kWeightBits = 12;

  struct Axis {
    int cells = 0;
    int first = 0;  // The centre of the first cell.
    int step = 0;   // Cells for each subpixel, in fixed point.
  };

  int offset = -1;  // Of its first value in a drawing's `depths`, or -1 if there is no grid.
  Axis across;
  Axis down;

  // The filter is a quadratic B-spline, because linear interpolation shows the cells as corners.
  GSTTORCH_PORTABLE int depth_at(const std::int16_t* depths, int x, int y) const {
    const Taps columns = taps_at(across, x);
    const Taps rows = taps_at(down, y);
    int sum = 0;
    for (int j = 0; j < 3; ++j) {
      const int row = offset + rows.cells[j] * across.cells;
      int in_row = 0;
      for (int i = 0; i < 3; ++i) in_row += columns.weights[i] * depths[row + columns.cells[i]];
      sum += rows.weights[j] * (in_row >> kWeightBits);
    }
    return sum >> kWeightBits;
  }

 private:
  struct Taps {
    std::array<int, 3> cells;
    std::array<int, 3> weights;
  };

  GSTTORCH_PORTABLE static Taps taps_at(const Axis& axis, int place) {
    constexpr int kOne = 1 << kWeightBits;
    const int last = axis.cells - 1;
    const std::int64_t exact = (std::int64_t{place - axis.first} * axis.step) >> (kStepBits - kWeightBits);
    const int position = static_cast<int>(std::min(std::max(exact, std::int64_t{0}), std::int64_t{last} * kOne));
    const int cell = (position + kOne / 2) >> kWeightBits;
    const int fraction = (position + kOne / 2) & (kOne - 1);
    const int before = ((kOne - fraction) * (kOne - fraction)) >> (kWeightBits + 1);
    const int after = (fraction * fraction) >> (kWeightBits + 1);
    return {{std::max(cell - 1, 0), cell, std::min(cell + 1, last)}, {before, kOne - before - after, after}};
  }
};

// A rectangle, or the part of a mask that lies in one.
struct Contour {
  RoundedRect rect;
  DepthGrid grid{};

  GSTTORCH_PORTABLE int depth_at(const std::int16_t* depths, int x, int y) const {
    const int in_rect = rect.depth_at(x, y);
    return grid.offset < 0 ? in_rect : std::min(in_rect, grid.depth_at(depths, x, y));
  }

  // The whole pixels, across and down together, that one can move before the depth may have changed by `change`.
  // It allows for rounding, and may be negative.
  GSTTORCH_PORTABLE int pixels_within(int change) const {
    const int slack = grid.offset < 0 ? kSubpixels / 4 : 2 * kSubpixels;
    return (change - slack) * 7 / (8 * kSubpixels);
  }
};

}  // namespace gsttorch
