// Divides a view into tiles that a model sees without scaling.
#pragma once

#include <cstddef>
#include <vector>

#include "engine/core/view.hpp"

namespace gsttorch {

inline constexpr float kDefaultTileOverlap = 0.2F;
inline constexpr float kLargestTileOverlap = 0.9F;
inline constexpr std::size_t kMaxTiles = 4096;  // For one frame.

// The tiles are spread evenly, and neighbours share at least `overlap` of a tile's side. They come row by row, as a
// viewer sees them. A view that is no larger than a tile has none. Throws Error if there are more than kMaxTiles.
std::vector<View> tiles_of(const View& view, Size input, float overlap);

}  // namespace gsttorch
