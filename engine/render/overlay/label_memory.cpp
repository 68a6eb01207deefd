#include "engine/render/overlay/label_memory.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace gsttorch {
namespace {

// Records by the top left corners of their boxes. A cell lists only a few, so a search costs the same in any crowd.
class CornerGrid {
 public:
  CornerGrid(std::span<const LabelRecord> records, Size picture, int cell)
      : records_(records),
        cell_(cell),
        columns_(picture.width / cell + 1),
        rows_(picture.height / cell + 1),
        cells_(static_cast<std::size_t>(columns_) * rows_) {
    for (const bool shown : {true, false}) {
      for (int i = 0; i < std::ssize(records); ++i) {
        Cell& home = cells_[row_of(records[i].box) * columns_ + column_of(records[i].box)];
        if (records[i].choice.has_value() == shown && home.count < std::ssize(home.records))
          home.records[home.count++] = i;
      }
    }
  }

  // The record that overlaps the box most, or -1.
  int most_like(const Rect& box, const std::vector<bool>& is_claimed) const {
    int best = -1;
    float best_iou = 0.2F;
    for (int row = std::max(0, row_of(box) - 1); row <= std::min(rows_ - 1, row_of(box) + 1); ++row) {
      for (int column = std::max(0, column_of(box) - 1); column <= std::min(columns_ - 1, column_of(box) + 1);
           ++column) {
        const Cell& cell = cells_[row * columns_ + column];
        for (const int index : std::span(cell.records).first(cell.count)) {
          const float iou = is_claimed[index] ? 0 : box_around(records_[index].box).iou(box_around(box));
          if (iou <= best_iou) continue;
          best = index;
          best_iou = iou;
        }
      }
    }
    return best;
  }

 private:
  struct Cell {
    int count = 0;
    std::array<int, 7> records{};
  };

  int column_of(const Rect& box) const { return std::clamp(box.x / cell_, 0, columns_ - 1); }
  int row_of(const Rect& box) const { return std::clamp(box.y / cell_, 0, rows_ - 1); }

  std::span<const LabelRecord> records_;
  int cell_;
  int columns_;
  int rows_;
  std::vector<Cell> cells_;
};

// An id that two objects share, as behind a compositor, tells nothing, and gets -1.
std::unordered_map<std::uint64_t, int> places_by_track(std::span<const LabelRecord> records) {
  std::unordered_map<std::uint64_t, int> places;
  for (int i = 0; i < std::ssize(records); ++i) {
    if (const std::optional<std::uint64_t> track = records[i].track) {
      if (const auto [entry, is_first] = places.try_emplace(*track, i); !is_first) entry->second = -1;
    }
  }
  return places;
}

}  // namespace

void LabelMemory::recall(std::span<LabelRecord> records, Size picture, int reach) {
  if (records.empty() || records_.empty()) return;
  std::vector<bool> is_claimed(records_.size());
  const auto inherit = [&](LabelRecord& record, int index) {
    if (index < 0 || is_claimed[index]) return;
    is_claimed[index] = true;
    const LabelRecord& old = records_[index];
    record = {record.box, record.track, false, old.choice, old.shown_since, old.better_since, old.seen_at};
  };

  const std::unordered_map<std::uint64_t, int> by_track = places_by_track(records_);
  for (LabelRecord& record : records) {
    if (const auto found = record.track ? by_track.find(*record.track) : by_track.end(); found != by_track.end()) {
      inherit(record, found->second);
    }
  }
  const CornerGrid grid(records_, picture, reach);
  for (LabelRecord& record : records) {
    if (record.is_new) inherit(record, grid.most_like(record.box, is_claimed));
  }

  // After a cut, or in the next photograph, a few boxes match by chance. Their labels must not wait to appear.
  const auto matches = static_cast<std::size_t>(std::ranges::count(is_claimed, true));
  if (2 * matches <= std::max(records.size(), in_last_frame_)) {
    for (LabelRecord& record : records) record.is_new = record.is_new || !record.choice;
  }

  std::size_t kept = 0;
  for (std::size_t i = 0; i < records_.size(); ++i) {
    if (!is_claimed[i]) records_[kept++] = records_[i];
  }
  records_.resize(kept);
}

void LabelMemory::store(std::span<const LabelRecord> records, double now) {
  constexpr double kMissedSeconds = 1;
  constexpr std::size_t kMaxMissed = 1000;
  std::erase_if(records_, [&](const LabelRecord& record) { return now - record.seen_at > kMissedSeconds; });
  in_last_frame_ = records.size();
  records_.resize(std::min(records_.size(), kMaxMissed));
  records_.insert(records_.begin(), records.begin(), records.end());
  for (LabelRecord& record : std::span(records_).first(records.size())) record.seen_at = now;
}

}  // namespace gsttorch
