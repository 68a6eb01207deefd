// Finds the boxes that may touch a box, so that NMS need not compare all pairs.
#pragma once

#include <span>
#include <vector>

#include "engine/core/box.hpp"

namespace gsttorch {

// It starts empty. Boxes are named by their positions in `boxes`, which must outlive it.
class BoxGrid {
 public:
  explicit BoxGrid(std::span<const Box> boxes);

  void add(int box);

  // Whether the test holds for one of the added boxes near this one. It may be given a box more than once.
  template <class Test>
  bool any_near(int box, const Test& test) const {
    const Rect cells = cells_of(boxes_[box]);
    for (int y = cells.y; y < cells.bottom(); ++y) {
      for (int x = cells.x; x < cells.right(); ++x) {
        for (int entry = newest_[y * size_.width + x]; entry >= 0; entry = entries_[entry].older) {
          if (test(entries_[entry].box)) return true;
        }
      }
    }
    return false;
  }

 private:
  struct Entry {
    int box = 0;
    int older = -1;  // The entry before it in its cell.
  };

  Rect cells_of(const Box& box) const;

  std::span<const Box> boxes_;
  Box extent_;  // The outer cells go on outwards.
  Size size_{1, 1};
  std::vector<int> newest_;  // An entry for each cell, or -1.
  std::vector<Entry> entries_;
};

}  // namespace gsttorch
