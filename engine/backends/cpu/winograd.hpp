// What the instruction sets of winograd.cpp share.
#pragma once

#include "engine/backends/cpu/layer.hpp"

namespace gsttorch::plan::cpu {

// A tile's side, in the pixels that it reads and in those that it writes.
inline constexpr int kSeen = 6;
inline constexpr int kMade = 4;
inline constexpr int kPlanes = kSeen * kSeen;

// The points are zero, these two with both signs, and infinity. Closer together than 1 and 2, they round less.
inline constexpr float kNear = 0.625F;
inline constexpr float kFar = 1.5F;

// For each pair of points, a row of channels for each tile.
struct Planes {
  float* values;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t stride;
};

inline Grid tiles_of(const Layer& layer) {
  return {layer.output.count, parts_of(layer.output.height, kMade), parts_of(layer.output.width, kMade)};
}

}  // namespace gsttorch::plan::cpu
