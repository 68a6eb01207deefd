// A mapping from one picture's coordinates to another's. It works in CUDA kernels too.
#pragma once

#include <array>

#include "engine/core/box.hpp"

namespace gsttorch {

// In pixels. The centre of the top left pixel is (0.5, 0.5).
struct Position {
  float x = 0;
  float y = 0;
  bool operator==(const Position&) const = default;
};

// A 3x3 matrix, row by row, which multiplies the column (x, y, 1).
struct Homography {
  std::array<float, 9> matrix{1, 0, 0, 0, 1, 0, 0, 0, 1};
  bool operator==(const Homography&) const = default;

  static Homography scaling(float scale_x, float scale_y, float shift_x = 0, float shift_y = 0) {
    return {{scale_x, 0, shift_x, 0, scale_y, shift_y, 0, 0, 1}};
  }
  // Takes the first box, which must have an area, to the second.
  static Homography between(const Box& from, const Box& to);

  GSTTORCH_PORTABLE Position operator()(Position point) const {
    const float depth = matrix[6] * point.x + matrix[7] * point.y + matrix[8];
    return {(matrix[0] * point.x + matrix[1] * point.y + matrix[2]) / depth,
            (matrix[3] * point.x + matrix[4] * point.y + matrix[5]) / depth};
  }
  // The smallest box around the mapped corners.
  Box operator()(const Box& box) const;

  // This mapping, followed by `next`.
  Homography then(const Homography& next) const;
  Homography inverse() const;
  // Whether it only scales, shifts, mirrors and makes quarter turns.
  bool keeps_axes() const;
};

}  // namespace gsttorch
