#include "engine/core/overlapping_pairs.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

namespace gsttorch {
namespace {

constexpr std::size_t kMostInCell = 128;

// The boxes of one size, by the cell that holds their centre. No box is larger than a cell.
using CellsOfSize = std::unordered_map<std::int64_t, std::vector<int>>;

int size_level(const Box& box) {
  return std::ilogb(std::max({box.width(), box.height(), 1.0F})) + 1;
}

std::int64_t cell_along(float coordinate, int level) {
  return static_cast<std::int64_t>(std::floor(clamped(std::ldexp(coordinate, -level), -1e9F, 1e9F)));
}

std::int64_t cell_key(std::int64_t column, std::int64_t row) {
  return column * (std::int64_t{1} << 32) + row;
}

template <class Visit>
void for_boxes_near(const Box& box, const CellsOfSize& cells, int level, const Visit& visit) {
  const float reach = std::ldexp(0.5F, level);
  const Box near = box.grown(reach, reach);
  for (std::int64_t column = cell_along(near.left, level); column <= cell_along(near.right, level); ++column) {
    for (std::int64_t row = cell_along(near.top, level); row <= cell_along(near.bottom, level); ++row) {
      if (const auto cell = cells.find(cell_key(column, row)); cell != cells.end())
        std::ranges::for_each(cell->second, visit);
    }
  }
}

}  // namespace

// Each box looks only among those of its own size and larger, so it visits at most nine cells of each size.
void for_overlapping_pairs(std::span<const Box> boxes, const std::function<void(int, int)>& visit) {
  std::map<int, CellsOfSize> levels;
  std::vector<int> usable;
  usable.reserve(boxes.size());
  for (int i = 0; i < std::ssize(boxes); ++i) {
    const Box& box = boxes[i];
    const bool has_area = box.width() > 0 && box.height() > 0 && std::isfinite(box.area());
    if (!has_area) continue;
    usable.push_back(i);
    const int level = size_level(box);
    std::vector<int>& cell = levels[level][cell_key(cell_along(box.left + box.width() / 2, level),
                                                    cell_along(box.top + box.height() / 2, level))];
    if (cell.size() < kMostInCell) cell.push_back(i);
  }
  for (const int i : usable) {
    const int own = size_level(boxes[i]);
    for (auto level = levels.find(own); level != levels.end(); ++level) {
      for_boxes_near(boxes[i], level->second, level->first, [&](int other) {
        if ((level->first > own || other < i) && boxes[i].intersection_area(boxes[other]) > 0)
          visit(std::min(i, other), std::max(i, other));
      });
    }
  }
}

}  // namespace gsttorch
