#include "engine/regions/tiling.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

std::vector<int> tile_starts(int length, int tile, float overlap) {
  const int stride = std::max(1, static_cast<int>(std::lround(static_cast<float>(tile) * (1 - overlap))));
  const int steps = (length - tile + stride - 1) / stride;
  std::vector<int> starts(steps + 1);
  for (int i = 1; i <= steps; ++i) starts[i] = static_cast<int>(std::int64_t{length - tile} * i / steps);
  return starts;
}

}  // namespace

std::vector<View> tiles_of(const View& view, Size input, float overlap) {
  const Orientation& orientation = view.orientation;
  const Size stored = view.area.size();
  // A tile keeps the frame's rows, and has the input's proportions when it is displayed.
  const Size wanted = orientation.turn(input);
  const double columns = std::clamp<double>(std::round(wanted.width / view.pixel_aspect), 1, stored.width);
  const Size tile = orientation.turn({static_cast<int>(columns), std::min(wanted.height, stored.height)});
  const Size upright = orientation.turn(stored);
  if (tile == upright) return {};

  const std::vector<int> lefts = tile_starts(upright.width, tile.width, overlap);
  const std::vector<int> tops = tile_starts(upright.height, tile.height, overlap);
  const std::size_t count = lefts.size() * tops.size();
  if (count > kMaxTiles) {
    throw Error(Error::Kind::bad_setting, concat("A picture of ", to_string(upright), " would have ", count,
                                                 " tiles of ", to_string(tile), ", and the limit is ", kMaxTiles,
                                                 ". Lower tile-overlap, set region, or scale the frames down."));
  }
  std::vector<View> tiles;
  tiles.reserve(count);
  for (const int top : tops) {
    for (const int left : lefts) {
      Rect area = orientation.to_stored({left, top, tile.width, tile.height}, stored);
      area.x += view.area.x;
      area.y += view.area.y;
      tiles.push_back({area, view.pixel_aspect, orientation});
    }
  }
  return tiles;
}

}  // namespace gsttorch
