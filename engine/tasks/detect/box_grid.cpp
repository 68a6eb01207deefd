#include "engine/tasks/detect/box_grid.hpp"

#include <algorithm>
#include <cmath>

namespace gsttorch {

BoxGrid::BoxGrid(std::span<const Box> boxes) : boxes_(boxes), extent_{INFINITY, INFINITY, -INFINITY, -INFINITY} {
  float widths = 0;
  float heights = 0;
  for (const Box& box : boxes) {
    const float x = (box.left + box.right) / 2;
    const float y = (box.top + box.bottom) / 2;
    extent_ = hull_of(extent_, {x, y, x, y});
    widths += std::abs(box.width());
    heights += std::abs(box.height());
  }
  // A cell is about as large as the mean box, and there are no more cells than boxes.
  const auto count = static_cast<float>(std::max<std::size_t>(boxes.size(), 1));
  const auto cells = [&](float extent, float sides) {
    return static_cast<int>(clamped(extent * count / sides, 1, std::sqrt(count)));
  };
  size_ = {cells(extent_.width(), widths), cells(extent_.height(), heights)};
  newest_.assign(static_cast<std::size_t>(size_.width) * size_.height, -1);
}

void BoxGrid::add(int box) {
  const Rect cells = cells_of(boxes_[box]);
  for (int y = cells.y; y < cells.bottom(); ++y) {
    for (int x = cells.x; x < cells.right(); ++x) {
      int& newest = newest_[y * size_.width + x];
      entries_.push_back({box, newest});
      newest = static_cast<int>(entries_.size()) - 1;
    }
  }
}

Rect BoxGrid::cells_of(const Box& box) const {
  const auto cell = [](float offset, float extent, int cells) {
    if (cells == 1) return 0;
    return static_cast<int>(clamped(offset / extent * static_cast<float>(cells), 0, static_cast<float>(cells - 1)));
  };
  const int x = cell(box.left - extent_.left, extent_.width(), size_.width);
  const int y = cell(box.top - extent_.top, extent_.height(), size_.height);
  return {x, y, cell(box.right - extent_.left, extent_.width(), size_.width) - x + 1,
          cell(box.bottom - extent_.top, extent_.height(), size_.height) - y + 1};
}

}  // namespace gsttorch
