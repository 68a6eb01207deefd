// The definitions that winograd.cpp shares between its instruction sets.
#pragma once

#include "engine/backends/cpu/layer.hpp"

namespace gsttorch::plan::cpu {

// The side of a tile, in input pixels and in output pixels.
inline constexpr int kInputTile = 6;
inline constexpr int kOutputTile = 4;
inline constexpr int kPlanes = kInputTile * kInputTile;

// The interpolation points are 0, these two with both signs, and infinity. They give less rounding error than the usual
// 1 and 2.
inline constexpr float kNear = 0.625F;
inline constexpr float kFar = 1.5F;

// Tiles in the Winograd domain: one [tiles, channels] matrix for each of the 36 pairs of interpolation points.
struct Planes {
  float* values;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t stride;
};

inline Grid tiles_of(const Layer& layer) {
  return {layer.output.count, ceil_div(layer.output.height, kOutputTile), ceil_div(layer.output.width, kOutputTile)};
}

}  // namespace gsttorch::plan::cpu
