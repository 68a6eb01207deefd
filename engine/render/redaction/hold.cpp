#include "engine/render/redaction/hold.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "engine/analytics/tracking/box_index.hpp"
#include "engine/render/redaction/box_motion.hpp"

namespace gsttorch {
namespace {

constexpr std::size_t kMaxHeld = 1000;
constexpr float kLeastOverlap = 0.2F;    // Of two boxes, to be taken for one object.
constexpr float kLeastCover = 0.95F;     // Of an object's last box by its new area, for the old area to go.
constexpr float kHeldGrowth = 0.5F;      // A held box grows on each side by this share of its shorter side a second,
constexpr Seconds kMaxExtrapolation(1);  // and moves on, for so long.
constexpr Seconds kSpeedMemory(0.25F);   // Boxes jitter, so speed is averaged.

Box spread(const Box& box, Seconds age, Size frame) {
  const auto width = static_cast<float>(frame.width);
  const auto height = static_cast<float>(frame.height);
  const float shorter = std::min(box.width() * width, box.height() * height);
  const float pixels = kHeldGrowth * shorter * std::min(age, kMaxExtrapolation).count();
  return box.grown(pixels / width, pixels / height);
}

// A box that is not a number could be anywhere.
Box in_shares(const Box& box, Size frame) {
  if (!std::isfinite(box.left + box.top + box.right + box.bottom)) return {0, 0, 1, 1};
  const auto share = [](float edge, int pixels) { return std::clamp(edge / static_cast<float>(pixels), 0.0F, 1.0F); };
  return {share(box.left, frame.width), share(box.top, frame.height), share(box.right, frame.width),
          share(box.bottom, frame.height)};
}

// Rounds outwards, but not for the mere error of a fraction.
Rect in_pixels(const Box& box, Size frame) {
  constexpr float kSlack = 0.01F;
  const auto at = [](float share, int pixels) { return std::clamp(share, 0.0F, 1.0F) * static_cast<float>(pixels); };
  const auto start = [&](float share, int pixels) { return static_cast<int>(std::floor(at(share, pixels) + kSlack)); };
  const auto end = [&](float share, int pixels) { return static_cast<int>(std::ceil(at(share, pixels) - kSlack)); };
  const int left = start(box.left, frame.width);
  const int top = start(box.top, frame.height);
  return {left, top, end(box.right, frame.width) - left, end(box.bottom, frame.height) - top};
}

}  // namespace

void RedactionHold::advance(Seconds elapsed) {
  for (HeldBox& held : held_) held.age += elapsed;
}

void RedactionHold::note_seek() {
  for (HeldBox& held : held_) held.missed_before = true;
}

std::vector<Rect> RedactionHold::update(std::span<const Detection> objects, Size frame, const RedactionRules& rules,
                                        std::span<const OutlinedObject> outlined) {
  std::erase_if(held_, [&](const HeldBox& old) {
    return rules.hold <= Seconds() || (old.age > rules.hold && old.missed_before);
  });
  std::vector<HeldBox> fresh;
  std::vector<Box> reaches;
  fresh.reserve(outlined.size() + objects.size());
  reaches.reserve(fresh.capacity());
  for (const auto& [box, reach] : outlined) {
    fresh.push_back({in_shares(box, frame)});
    reaches.push_back(in_shares(reach, frame));
  }
  for (const Detection& object : objects) {
    fresh.push_back({in_shares(object.box, frame)});
    reaches.push_back(box_motion::padded(fresh.back().box, rules.padding));
  }
  replace_predecessors(fresh, reaches);
  for (HeldBox& old : held_) old.missed_before = true;
  merge_surplus();
  held_.insert(held_.begin(), fresh.begin(), fresh.end());

  std::vector<Rect> areas(held_.size() - outlined.size());
  std::ranges::transform(std::span(held_).subspan(outlined.size()), areas.begin(), [&](const HeldBox& held) {
    const Box guess = spread(box_motion::padded(expected(held), rules.padding), held.age, frame);
    return in_pixels(hull_of(box_motion::padded(held.box, rules.padding), guess), frame);
  });
  return areas;
}

Box RedactionHold::expected(const HeldBox& held) {
  const float seconds = std::min(held.age, kMaxExtrapolation).count();
  const float across = held.speed_x * seconds;
  const float down = held.speed_y * seconds;
  const Box& box = held.box;
  return {box.left + across, box.top + down, box.right + across, box.bottom + down};
}

// A new box replaces at most one, so that someone who passes behind another stays hidden. So does someone whose box
// shrinks to the legs.
void RedactionHold::replace_predecessors(std::span<HeldBox> fresh, std::span<const Box> reaches) {
  std::vector<Box> boxes(held_.size());
  std::ranges::transform(held_, boxes.begin(), &HeldBox::box);
  BoxIndex index;
  index.rebuild(boxes, {1, 1});
  std::vector<std::uint8_t> stays(held_.size(), 1);
  for (std::size_t i = 0; i < fresh.size(); ++i) {
    const Box& box = fresh[i].box;
    const std::span<const int> near = index.overlapping(box, stays);
    const auto old =
        std::ranges::max_element(near, {}, [&](int each) { return std::pair(boxes[each].iou(box), -each); });
    if (old == near.end() || boxes[*old].iou(box) < kLeastOverlap) continue;
    if (takes_over(fresh[i], reaches[i], held_[*old])) stays[*old] = 0;
  }
  std::size_t kept = 0;
  for (std::size_t i = 0; i < held_.size(); ++i) {
    if (stays[i] != 0) held_[kept++] = held_[i];
  }
  held_.resize(kept);
}

bool RedactionHold::takes_over(HeldBox& fresh, const Box& reach, const HeldBox& old) {
  const float seconds = old.age.count();
  const auto speed = [&](float before, float moved) {
    return (before * kSpeedMemory.count() + moved) / (kSpeedMemory.count() + seconds);
  };
  const box_motion::Offset way = box_motion::way_between(old.box, fresh.box);
  fresh.speed_x = speed(old.speed_x, way.x);
  fresh.speed_y = speed(old.speed_y, way.y);
  // Where it was expected counts too, or a runner would leave a trail of areas.
  const float covered = std::max(old.box.intersection_area(reach), expected(old).intersection_area(reach));
  return covered >= kLeastCover * old.box.area();
}

// Forgetting would uncover someone, so the oldest become one.
void RedactionHold::merge_surplus() {
  if (held_.size() <= kMaxHeld) return;
  HeldBox& last = held_[kMaxHeld - 1];
  for (const HeldBox& surplus : std::span(held_).subspan(kMaxHeld)) last.box = hull_of(last.box, surplus.box);
  held_.resize(kMaxHeld);
}

}  // namespace gsttorch
