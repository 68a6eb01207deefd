#include "engine/redaction/bridge.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace gsttorch {
namespace bridging {
namespace {

// Distances are in an object's own size, the square root of its area. For a person that is about a metre.
constexpr float kSureMismatch = 0.8F;    // Two boxes that differ by less are one object.
constexpr float kUsefulMismatch = 5;     // Two that differ by more tell nothing of a velocity.
constexpr float kJitter = 0.3F;          // Of a box that stands still.
constexpr float kPartnerSpeed = 3;       // A second. Any box that near in the other frame may be the same object.
constexpr float kSway = 0.25F;           // Off a straight path at its middle, for each second of its length.
constexpr float kWalkingSpeed = 1.7F;    // Of an object that may have gone any way.
constexpr float kEdgeSpeed = 4;          // It may have passed any edge that it could reach at this speed,
constexpr float kNearestEdgeSpeed = 12;  // and the nearest one at this.
constexpr float kPaceMemory = 5;         // Seconds.

float size_of(const Box& box) {
  return std::max(1.0F, std::sqrt(box.area()));
}

Box shifted(const Box& box, float across, float down) {
  return {box.left + across, box.top + down, box.right + across, box.bottom + down};
}

std::pair<float, float> way_between(const Box& from, const Box& to) {
  return {(to.left + to.right - from.left - from.right) / 2, (to.top + to.bottom - from.top - from.bottom) / 2};
}

float distance(const Box& a, const Box& b) {
  const auto [across, down] = way_between(a, b);
  return 2 * std::hypot(across, down) / (size_of(a) + size_of(b));
}

float difference_in_shape(const Box& a, const Box& b) {
  return std::abs(std::log((a.width() + 1) / (b.width() + 1))) +
         std::abs(std::log((a.height() + 1) / (b.height() + 1)));
}

// A box that the picture's edge cuts, with the part outside taken to be as large as in `other`.
Box completed(Box box, const Box& other, const Box& picture) {
  const Box inside = picture.grown(-1.5F, -1.5F);
  if (box.left < inside.left) box.left = std::min(box.left, box.right - other.width());
  if (box.top < inside.top) box.top = std::min(box.top, box.bottom - other.height());
  if (box.right > inside.right) box.right = std::max(box.right, box.left + other.width());
  if (box.bottom > inside.bottom) box.bottom = std::max(box.bottom, box.top + other.height());
  return box;
}

Box between(const Box& a, const Box& b, float share) {
  return {std::lerp(a.left, b.left, share), std::lerp(a.top, b.top, share), std::lerp(a.right, b.right, share),
          std::lerp(a.bottom, b.bottom, share)};
}

struct Match {
  float mismatch = 0;
  std::size_t from = 0;
  std::size_t to = 0;
  bool near = false;
};

}  // namespace
}  // namespace bridging

Bridge::Bridge(std::vector<Detection> before, std::vector<Detection> after, float seconds, const Box& picture,
               const Bridge* earlier)
    : seconds_(std::max(seconds, 1e-6F)), picture_(picture) {
  for (Detection& object : before) before_.push_back({std::move(object)});
  for (Detection& object : after) after_.push_back({std::move(object)});
  if (earlier != nullptr && earlier->after_.size() == before_.size()) {
    for (std::size_t i = 0; i < before_.size(); ++i) before_[i].velocity = earlier->after_[i].velocity;
    pace_ = earlier->pace_ * std::exp(-seconds_ / bridging::kPaceMemory);
  }
  pair_up();
}

void Bridge::pair_up() {
  using namespace bridging;
  std::vector<Match> matches;
  for (std::size_t i = 0; i < before_.size(); ++i) {
    const Box from = box_around(before_[i].object);
    const Velocity velocity = before_[i].velocity.value_or(Velocity());
    const Box expected = shifted(from, velocity.x * seconds_, velocity.y * seconds_);
    for (std::size_t j = 0; j < after_.size(); ++j) {
      if (before_[i].object.class_id != after_[j].object.class_id) continue;
      const Box to = box_around(after_[j].object);
      const float shape = difference_in_shape(from, to);
      const float off_course = distance(expected, to);
      const bool near = std::min(off_course, distance(from, to)) + shape < kJitter + kPartnerSpeed * seconds_;
      matches.push_back({off_course + shape, i, j, near});
    }
  }
  std::ranges::sort(matches, {}, &Match::mismatch);

  // Each also gets the best partner that is still free, however far, so that no object is too fast.
  std::vector<bool> left(before_.size());
  std::vector<bool> reached(after_.size());
  for (const Match& match : matches) {
    const bool best = !left[match.from] && !reached[match.to];
    if (best || match.near) paths_.emplace_back(match.from, match.to);
    if (!best) continue;
    left[match.from] = reached[match.to] = true;
    Sighting& from = before_[match.from];
    Sighting& to = after_[match.to];
    from.paired = to.paired = match.mismatch < kSureMismatch;
    const auto [across, down] = way_between(box_around(from.object), box_around(to.object));
    const bool alone = before_.size() == 1 && after_.size() == 1;
    if (alone || match.mismatch < kUsefulMismatch) to.velocity = {across / seconds_, down / seconds_};
    if (!to.paired) continue;
    pace_ = std::max(pace_, (distance(box_around(from.object), box_around(to.object)) - kJitter) / seconds_);
  }
}

std::vector<Whereabouts> Bridge::at(float seconds) const {
  seconds = std::clamp(seconds, 0.0F, seconds_);
  std::vector<Whereabouts> places;
  add_paths(seconds, places);
  for (const Sighting& sighting : before_) {
    const Box box = box_around(sighting.object);
    if (!sighting.paired) add_wanderings(sighting, seconds, places);
    if (sighting.paired || !sighting.velocity) continue;
    const float margin = bridging::kWalkingSpeed / 2 * bridging::size_of(box) * seconds;
    const Box ahead = bridging::shifted(box, sighting.velocity->x * seconds, sighting.velocity->y * seconds);
    places.push_back({sighting.object, ahead.grown(margin, margin)});
  }
  for (const Sighting& sighting : after_) {
    if (!sighting.paired) add_wanderings(sighting, seconds_ - seconds, places);
  }
  return places;
}

void Bridge::add_paths(float seconds, std::vector<Whereabouts>& places) const {
  using namespace bridging;
  const float share = seconds / seconds_;
  for (const auto& [i, j] : paths_) {
    const Box from = box_around(before_[i].object);
    const Box to = box_around(after_[j].object);
    const Box box = between(completed(from, to, picture_), completed(to, from, picture_), share);
    const float margin = kSway * size_of(box) * seconds_ * 4 * share * (1 - share);
    places.push_back({share < 0.5F ? before_[i].object : after_[j].object, box.grown(margin, margin)});
  }
}

void Bridge::add_wanderings(const Sighting& sighting, float seconds_away, std::vector<Whereabouts>& places) const {
  using namespace bridging;
  const Box box = box_around(sighting.object);
  const float size = size_of(box);
  const float reach = std::max(kWalkingSpeed, pace_ / 2) * size * seconds_away;
  places.push_back({sighting.object, box.grown(reach, reach)});

  // The same box just past each edge.
  const std::array outside{shifted(box, picture_.left - box.right, 0), shifted(box, 0, picture_.top - box.bottom),
                           shifted(box, picture_.right - box.left, 0), shifted(box, 0, picture_.bottom - box.top)};
  const std::array gaps{box.left - picture_.left, box.top - picture_.top, picture_.right - box.right,
                        picture_.bottom - box.bottom};
  for (std::size_t edge = 0; edge < gaps.size(); ++edge) {
    const float speed = std::max(gaps[edge] == std::ranges::min(gaps) ? kNearestEdgeSpeed : kEdgeSpeed, 1.5F * pace_);
    if (gaps[edge] > speed * size * seconds_) continue;
    // It passed the edge at some time between the frames, so it is at least this far on its way.
    places.push_back({sighting.object, hull_of(between(box, outside[edge], seconds_away / seconds_), outside[edge])});
  }
}

std::vector<Box> merge_similar(std::span<const Box> boxes) {
  constexpr float kMostGrowth = 1.05F;
  std::vector<Box> largest_first(boxes.begin(), boxes.end());
  std::ranges::sort(largest_first, {}, [](const Box& box) { return -box.area(); });
  std::vector<Box> merged;
  std::vector<float> room;  // The area to which each may grow.
  for (const Box& box : largest_first) {
    std::size_t i = 0;
    while (i < merged.size() && hull_of(merged[i], box).area() > room[i]) ++i;
    if (i < merged.size()) {
      merged[i] = hull_of(merged[i], box);
    } else {
      merged.push_back(box);
      room.push_back(kMostGrowth * box.area());
    }
  }
  return merged;
}

}  // namespace gsttorch
