#include "engine/render/overlay/label_layout.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace gsttorch {
namespace {

struct Slot {
  enum class Row : std::uint8_t { above, top, below, bottom };
  enum class Column : std::uint8_t { start, end, after, before };
  Row row;
  Column column;
};

// Best first. Each touches the box.
constexpr auto kSlots = std::to_array<Slot>({{Slot::Row::above, Slot::Column::start},
                                             {Slot::Row::top, Slot::Column::start},
                                             {Slot::Row::above, Slot::Column::end},
                                             {Slot::Row::below, Slot::Column::start},
                                             {Slot::Row::below, Slot::Column::end},
                                             {Slot::Row::bottom, Slot::Column::start},
                                             {Slot::Row::top, Slot::Column::after},
                                             {Slot::Row::top, Slot::Column::before}});

float area_of(Size size) {
  return static_cast<float>(size.width) * static_cast<float>(size.height);
}

}  // namespace

struct LabelLayout::Search {
  const LabelRequest& request;
  std::size_t index;
  const Measure& measure;
  std::optional<Rect> near;  // Where the label would have stayed. The nearest slot is then the best.
};

void LabelLayout::begin_frame(Size picture, int letter, float max_share, double now) {
  constexpr int kMaxCellsAlong = 512;
  if (picture != picture_) memory_ = {};
  picture_ = picture;
  letter_ = letter;
  cell_ = std::max({2, letter / 4, std::max(picture.width, picture.height) / kMaxCellsAlong});
  now_ = now;
  room_ = max_share * area_of(picture);
  labels_.reset(picture, cell_);
  small_objects_.reset(picture, cell_);
  tops_.reset(picture, cell_);
}

Rect LabelLayout::kept_inside(Rect area) const {
  area.x = std::max(0, std::min(area.x, picture_.width - area.width)) & ~1;
  area.y = std::max(0, std::min(area.y, picture_.height - area.height)) & ~1;
  return area;
}

Rect LabelLayout::pin(const Rect& wanted) {
  constexpr int kMaxRows = 16;
  const Rect first = kept_inside(wanted);
  const int step = (wanted.height + cell_ + 1) * (2 * first.y < picture_.height ? 1 : -1);
  for (int row = 0; row < kMaxRows; ++row) {
    const Rect area = kept_inside({first.x, first.y + row * step, first.width, first.height});
    if (!labels_.is_free(area)) continue;
    labels_.take(area);
    return area;
  }
  return first;
}

std::optional<Rect> LabelLayout::slot_area(const LabelRequest& request, Size label, int slot) const {
  using enum Slot::Row;
  using enum Slot::Column;
  const auto [row, column] = kSlots.at(slot);
  const Rect& box = request.box;
  const int gap = 2 * ((letter_ + 8) / 20);
  const bool is_beside = column == after || column == before;
  const bool is_inside = (row == top || row == bottom) && !is_beside;
  if ((is_inside && (box.height < 3 * label.height || 3 * box.width < 2 * label.width)) ||
      (is_beside && request.tips)) {
    return std::nullopt;
  }
  const int inset = is_inside ? 2 * gap : 0;
  const std::array ys{box.y - gap - label.height, box.y + inset, box.bottom() + gap,
                      box.bottom() - inset - label.height};
  const std::array xs{box.x + inset, box.right() - label.width, box.right() + gap, box.x - gap - label.width};
  int x = xs.at(static_cast<std::size_t>(column));
  if (request.tips) {
    const int tip = row == above || row == top ? request.tips->top_x : request.tips->bottom_x;
    x = tip - (column == start ? label.width / 2 : label.width - label.height / 2);
  }
  return kept_inside({x, ys.at(static_cast<std::size_t>(row)), label.width, label.height});
}

// A new place needs some clearance, or the jitter of the boxes would take it away again at once.
bool LabelLayout::has_room(const Rect& area, Spared spared) const {
  return labels_.is_free({area.x - cell_, area.y - cell_, area.width + 2 * cell_, area.height + 2 * cell_}) &&
         (spared < Spared::small_objects || small_objects_.is_free(area)) &&
         (spared < Spared::tops || tops_.is_free(area));
}

std::optional<LabelLayout::Candidate> LabelLayout::best_slot(const Search& search, LabelDetail detail, Size size,
                                                             Spared spared) const {
  std::optional<Candidate> best;
  for (int slot = 0; slot < std::ssize(kSlots); ++slot) {
    const std::optional<Rect> area = slot_area(search.request, size, slot);
    if (!area || !has_room(*area, spared)) continue;
    if (!search.near) return Candidate{{detail, slot}, *area};
    const auto distance = [from = *search.near](const Rect& to) {
      return std::abs(to.x - from.x) + std::abs(to.y - from.y);
    };
    if (!best || distance(*area) < distance(best->area)) best = {{detail, slot}, *area};
  }
  return best;
}

// In a crowd, the objects matter more than their labels.
std::optional<LabelLayout::Candidate> LabelLayout::best_choice(const Search& search) const {
  for (const LabelDetail detail : {LabelDetail::full, LabelDetail::brief, LabelDetail::least}) {
    if (detail < most_detail()) continue;
    const Size size = search.measure(search.index, detail);
    if (size.width == 0 || (size.width > picture_.width && detail != LabelDetail::least)) continue;
    for (const Spared spared : {Spared::tops, Spared::small_objects, Spared::nothing}) {
      if (is_crowded_ && spared == Spared::nothing) break;
      if (const auto found = best_slot(search, detail, size, spared)) return found;
    }
  }
  return std::nullopt;
}

// The label as it was, moved with its box. It may lie on another.
std::optional<LabelLayout::Candidate> LabelLayout::kept_choice(const Search& search, const LabelRecord& record) const {
  if (!record.choice) return std::nullopt;
  const LabelChoice choice{std::max(record.choice->detail, most_detail()), record.choice->slot};
  const Size size = search.measure(search.index, choice.detail);
  const std::optional<Rect> area = size.width > 0 ? slot_area(search.request, size, choice.slot) : std::nullopt;
  return area ? std::optional(Candidate{choice, *area}) : std::nullopt;
}

// A label comes back, grows or returns to its first slot only once there has been room for a while.
std::optional<LabelLayout::Candidate> LabelLayout::improved(const Search& search, LabelRecord& record,
                                                            const std::optional<Candidate>& current) {
  constexpr double kSecondsToAppear = 0.4;
  constexpr double kSecondsToMove = 1;
  if (current) {
    labels_.release(current->area);
    room_ += area_of(current->area.size());
  }
  std::optional<Candidate> better = current || room_ > 0 ? best_choice(search) : std::nullopt;
  if (better && current) {
    const auto rank = [](const LabelChoice& choice) { return std::pair(choice.detail, choice.slot > 0); };
    if (rank(better->choice) >= rank(current->choice)) better.reset();
  }
  const double since = record.better_since.value_or(record.seen_at);
  const bool is_due = now_ - since >= (current ? kSecondsToMove : kSecondsToAppear);
  record.better_since = better && !is_due ? std::optional(since) : std::nullopt;
  return better && is_due ? better : current;
}

void LabelLayout::note_crowd(std::span<const LabelRequest> requests) {
  const float typical_label = area_of({8 * letter_, 4 * letter_ / 3});
  is_crowded_ = static_cast<float>(requests.size()) * typical_label > (is_crowded_ ? 0.4F : 0.6F) * room_;
  for (const LabelRequest& request : requests) {
    if (area_of(request.box.size()) < 2 * typical_label) small_objects_.take_inside(request.box);
    // A box at the picture's upper edge has its own label in the first row.
    const Rect& box = request.box;
    const int top = std::max(box.y, 3 * letter_ / 2);
    tops_.take_inside({box.x, top, box.width, box.y + std::min(box.height / 4, box.width) - top});
  }
}

void LabelLayout::occupy(const Rect& area) {
  labels_.take(area);
  room_ -= area_of(area.size());
}

std::vector<PlacedLabel> LabelLayout::place(std::span<const LabelRequest> requests, const Measure& measure) {
  note_crowd(requests);
  std::vector<LabelRecord> records(requests.size());
  std::ranges::transform(requests, records.begin(), [&](const LabelRequest& request) {
    return LabelRecord{.box = request.box, .track = request.track, .shown_since = now_};
  });
  memory_.recall(records, picture_, 3 * letter_);
  // The labels that have been shown longest choose first.
  std::vector<std::size_t> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](std::size_t i) { return std::pair(records[i].shown_since, -requests[i].priority); });

  std::vector<std::optional<Candidate>> chosen(requests.size());
  std::vector<std::optional<Rect>> lost(requests.size());
  const auto choose = [&](std::size_t i, const std::optional<Candidate>& candidate) {
    chosen[i] = candidate;
    if (candidate) occupy(candidate->area);
  };
  for (const std::size_t i : order) {
    const std::optional<Candidate> kept = kept_choice({requests[i], i, measure}, records[i]);
    if (kept && labels_.is_free(kept->area)) choose(i, kept);
    if (kept) lost[i] = kept->area;
  }
  for (const std::size_t i : order) {
    const bool may_show = records[i].choice || (records[i].is_new && room_ > 0);
    if (chosen[i] || !may_show) continue;
    choose(i, best_choice({requests[i], i, measure, lost[i]}));
    records[i].better_since.reset();
  }

  std::vector<PlacedLabel> placed;
  for (const std::size_t i : order) {
    LabelRecord& record = records[i];
    const std::optional<Candidate>& candidate = chosen[i];
    const bool is_best = candidate && candidate->choice.detail == most_detail() && candidate->choice.slot == 0;
    if (!is_best && !record.is_new) choose(i, improved({requests[i], i, measure}, record, candidate));
    record.choice = candidate ? std::optional(candidate->choice) : std::nullopt;
    if (candidate) {
      placed.push_back({i, candidate->choice.detail, candidate->area});
    } else {
      record.shown_since = now_;
    }
  }
  memory_.store(records, now_);
  return placed;
}

}  // namespace gsttorch
