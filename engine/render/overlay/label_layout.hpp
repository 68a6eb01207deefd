// Places labels beside their objects, so that no two overlap. A label keeps its place from frame to frame until another
// is in its way. One that finds no room shrinks, and then gives way.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/render/overlay/label_memory.hpp"
#include "engine/render/overlay/occupancy.hpp"

namespace gsttorch {

// All coordinates here are upright and even.
struct LabelRequest {
  // Where an object that does not fill its box touches the box's top and bottom.
  struct Tips {
    int top_x = 0;
    int bottom_x = 0;
  };

  Rect box;
  std::optional<Tips> tips;
  std::optional<std::uint64_t> track;
  float priority = 0;
};

struct PlacedLabel {
  std::size_t request = 0;
  LabelDetail detail = LabelDetail::full;
  Rect area;
};

// One thread at a time.
class LabelLayout {
 public:
  // The size of a request's label. It is empty if the label has no text.
  using Measure = std::function<Size(std::size_t request, LabelDetail detail)>;

  // `letter` is the size of the text in pixels. Labels cover little more than `max_share` of the picture.
  void begin_frame(Size picture, int letter, float max_share, double now);
  // Places a label that never gives way. It lies at `wanted`, or as near as there is room.
  Rect pin(const Rect& wanted);
  // Call it once in each frame, after pin().
  std::vector<PlacedLabel> place(std::span<const LabelRequest> requests, const Measure& measure);

 private:
  struct Candidate {
    LabelChoice choice;
    Rect area;
  };
  struct Search;
  // What a label must stay off, besides other labels. Each includes those before it.
  enum class Spared : std::uint8_t { nothing, small_objects, tops };

  Rect kept_inside(Rect area) const;
  std::optional<Rect> slot_area(const LabelRequest& request, Size label, int slot) const;
  bool has_room(const Rect& area, Spared spared) const;
  std::optional<Candidate> best_slot(const Search& search, LabelDetail detail, Size size, Spared spared) const;
  std::optional<Candidate> best_choice(const Search& search) const;
  std::optional<Candidate> kept_choice(const Search& search, const LabelRecord& record) const;
  std::optional<Candidate> improved(const Search& search, LabelRecord& record, const std::optional<Candidate>& current);
  void note_crowd(std::span<const LabelRequest> requests);
  void occupy(const Rect& area);
  LabelDetail most_detail() const { return is_crowded_ ? LabelDetail::brief : LabelDetail::full; }

  Size picture_;
  int letter_ = 0;
  int cell_ = 0;
  double now_ = 0;
  float room_ = 0;  // The area that labels may still cover.
  bool is_crowded_ = false;
  Occupancy labels_;
  Occupancy small_objects_;  // A label would hide them.
  Occupancy tops_;           // Of all boxes. That is where people have their faces.
  LabelMemory memory_;
};

}  // namespace gsttorch
