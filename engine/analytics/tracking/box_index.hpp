// Finds the boxes at a place without looking at them all, so that a frame's cost grows as its objects do.
#pragma once

#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "engine/core/box.hpp"
#include "engine/core/frame.hpp"

namespace gsttorch {

// Cuts the frame into bands about as tall as the boxes. Each lists the boxes that touch it, from left to right.
class BoxIndex {
 public:
  void rebuild(std::span<const Box> boxes, Size frame) {
    const auto count = static_cast<float>(boxes.size());
    float heights = 1;
    for (const Box& box : boxes) heights += box.height();
    columns_ = Axis(frame.width, 4 * std::sqrt(count));
    bands_ = Axis(frame.height, std::min(static_cast<float>(frame.height) * count / heights, std::sqrt(count)));

    widest_.assign(bands_.cells, 0);
    starts_.assign(bands_.cells * columns_.cells + 1, 0);
    for (const Box& box : boxes) {
      each_band(box, [&](int band) {
        widest_[band] = std::max(widest_[band], box.width());
        ++starts_[cell(band, box.left)];
      });
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    entries_.resize(starts_.back());
    for (int i = 0; i < std::ssize(boxes); ++i) {
      const Box& box = boxes[i];
      each_band(box, [&](int band) { entries_[--starts_[cell(band, box.left)]] = {box, i, bands_.cell(box.top)}; });
    }
    found_.resize(boxes.size() + 1);
  }

  // The indices of the boxes that overlap `area` and have a 1 in `wanted`. They last until the next call.
  std::span<const int> overlapping(const Box& area, std::span<const std::uint8_t> wanted) {
    std::size_t count = 0;
    const int first_band = bands_.cell(area.top);
    each_band(area, [&](int band) {
      const int end = starts_[cell(band, area.right) + 1];
      for (int i = starts_[cell(band, area.left - widest_[band])]; i < end; ++i) {
        const Entry& entry = entries_[i];
        const Box& box = entry.box;
        // In a crowd the answer is as good as random, so it is added and not branched on.
        const bool overlaps =
            std::min({area.right - box.left, box.right - area.left, area.bottom - box.top, box.bottom - area.top}) > 0;
        const bool is_first_meeting = std::max(entry.first_band, first_band) == band;
        found_[count] = entry.index;
        count += static_cast<std::size_t>(overlaps) & static_cast<std::size_t>(is_first_meeting) & wanted[entry.index];
      }
    });
    return {found_.data(), count};
  }

 private:
  struct Axis {
    Axis() = default;
    Axis(int pixels, float wanted)
        : cells(1 + static_cast<int>(wanted)),
          cells_per_pixel(static_cast<float>(cells) / static_cast<float>(pixels)) {}

    int cell(float place) const {
      return static_cast<int>(std::min(std::max(0.0F, place * cells_per_pixel), static_cast<float>(cells - 1)));
    }

    int cells = 1;
    float cells_per_pixel = 0;
  };

  struct Entry {
    Box box;
    int index = 0;
    int first_band = 0;
  };

  int cell(int band, float x) const { return band * columns_.cells + columns_.cell(x); }

  template <class Visit>
  void each_band(const Box& box, const Visit& visit) const {
    for (int band = bands_.cell(box.top), last = bands_.cell(box.bottom); band <= last; ++band) visit(band);
  }

  Axis columns_;
  Axis bands_;
  std::vector<float> widest_;  // Of each band's boxes.
  std::vector<int> starts_;    // Each cell's first entry. A box is in the cell of its left edge.
  std::vector<Entry> entries_;
  std::vector<int> found_;
};

}  // namespace gsttorch
