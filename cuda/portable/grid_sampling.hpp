// Where a point of PyTorch's grid_sample reads a feature map. It is bilinear, and what lies outside counts as zero.
#pragma once

#include <array>
#include <cmath>

#include "engine/core/space.hpp"

namespace gsttorch {

// The two pixels on either side of a point, along one axis. One that lies outside has the index 0 and the weight 0.
struct GridTaps {
  std::array<int, 2> indices{};
  std::array<float, 2> weights{};
};

// `coordinate` runs from -1 to 1 across the map's outer edges or, if it aligns corners, its outer pixels' centres.
GSTTORCH_PORTABLE inline GridTaps grid_taps(float coordinate, int pixels, bool aligns_corners) {
  const auto size = static_cast<float>(pixels);
  const float position = aligns_corners ? (coordinate + 1) * (size - 1) / 2 : ((coordinate + 1) * size - 1) / 2;
  const float first = floorf(position);
  GridTaps taps;
  for (int i = 0; i < 2; ++i) {
    const float index = first + static_cast<float>(i);
    const bool is_inside = index >= 0 && index < size;
    taps.indices[i] = is_inside ? static_cast<int>(index) : 0;
    taps.weights[i] = is_inside ? 1 - fabsf(position - index) : 0;
  }
  return taps;
}

}  // namespace gsttorch
