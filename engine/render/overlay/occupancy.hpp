// A coarse map of what covers the picture. Asking it costs the same however many labels there are.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/core/view.hpp"

namespace gsttorch {

class Occupancy {
 public:
  void reset(Size picture, int cell) {
    cell_ = cell;
    cells_ = {(picture.width + cell - 1) / cell, (picture.height + cell - 1) / cell};
    taken_.assign(static_cast<std::size_t>(cells_.width) * cells_.height, 0);
  }

  // These three act on every cell that the area touches.
  bool is_free(const Rect& area) const {
    const Rect cells = touched_by(area);
    for (int row = cells.y; row < cells.bottom(); ++row) {
      const auto first = taken_.begin() + index(cells.x, row);
      if (std::find(first, first + cells.width, 1) != first + cells.width) return false;
    }
    return true;
  }
  void take(const Rect& area) { set(touched_by(area), 1); }
  void release(const Rect& area) { set(touched_by(area), 0); }

  // Takes only the cells that lie wholly in the area, so that whatever lies beside it is still free.
  void take_inside(const Rect& area) {
    const int inset = cell_ - 1;
    if (std::min(area.width, area.height) <= 2 * inset) return;
    take({area.x + inset, area.y + inset, area.width - 2 * inset, area.height - 2 * inset});
  }

 private:
  std::ptrdiff_t index(int column, int row) const { return std::ptrdiff_t{row} * cells_.width + column; }

  Rect touched_by(const Rect& area) const {
    const int left = std::max(area.x, 0) / cell_;
    const int top = std::max(area.y, 0) / cell_;
    const Rect cells =
        intersection({left, top, (area.right() + cell_ - 1) / cell_ - left, (area.bottom() + cell_ - 1) / cell_ - top},
                     whole(cells_).area);
    return cells.width > 0 && cells.height > 0 ? cells : Rect{};
  }

  void set(const Rect& cells, std::uint8_t value) {
    for (int row = cells.y; row < cells.bottom(); ++row) {
      std::fill_n(taken_.begin() + index(cells.x, row), cells.width, value);
    }
  }

  int cell_ = 1;
  Size cells_;
  std::vector<std::uint8_t> taken_;
};

}  // namespace gsttorch
