// Finds where an object's label was in the frames before, with or without a tracker.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/core/box.hpp"
#include "engine/render/overlay/label_format.hpp"

namespace gsttorch {

// A way to show a label.
struct LabelChoice {
  LabelDetail detail = LabelDetail::full;
  int slot = 0;  // Its place around the box. A lower one is better.
};

struct LabelRecord {
  Rect box;
  std::optional<std::uint64_t> track;
  bool is_new = true;
  std::optional<LabelChoice> choice;  // None if the label has given way.
  double shown_since = 0;
  std::optional<double> better_since;  // Since when a better choice has been free.
  double seen_at = 0;
};

// It keeps the last frame's records, and a bounded number of those whose objects have just been missed.
class LabelMemory {
 public:
  // Fills in each record that has a predecessor, and forgets that one. `reach` is how many pixels an object with no
  // track may have moved.
  void recall(std::span<LabelRecord> records, Size picture, int reach);
  void store(std::span<const LabelRecord> records, double now);

  std::size_t size() const { return records_.size(); }

 private:
  std::vector<LabelRecord> records_;  // The latest come first.
  std::size_t in_last_frame_ = 0;
};

}  // namespace gsttorch
