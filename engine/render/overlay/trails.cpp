#include "engine/render/overlay/trails.hpp"

#include <algorithm>
#include <cmath>

namespace gsttorch {
namespace {

Position towards(Position from, Position to, double share) {
  return {std::lerp(from.x, to.x, static_cast<float>(share)), std::lerp(from.y, to.y, static_cast<float>(share))};
}

}  // namespace

void Trails::begin_frame(double now, float length) {
  ++frame_;
  now_ = now;
  length_ = length;
  std::erase_if(trails_, [&](const auto& track) { return now - track.second.smoothed.time >= length; });
}

std::vector<Trails::Point> Trails::extend(std::uint64_t track, Position place, float size) {
  // Behind a compositor, several trackers use the same ids. After a seek, an id may come back somewhere else.
  constexpr int kMaxNamesakes = 16;
  constexpr float kLongestStep = 4;  // In the object's sizes.
  constexpr double kSmoothingSeconds = 0.2;
  const Point newest{place, now_};
  Trail* trail = nullptr;
  float nearest = kLongestStep * size;
  int namesakes = 0;
  for (auto [each, end] = trails_.equal_range(track); each != end; ++each, ++namesakes) {
    const Position last = each->second.smoothed.place;
    const float distance = std::hypot(place.x - last.x, place.y - last.y);
    if (each->second.frame == frame_ || distance > nearest) continue;
    nearest = distance;
    trail = &each->second;
  }
  if (trail == nullptr) {
    if (trails_.size() < kMaxTracks && namesakes < kMaxNamesakes)
      trails_.emplace(track, Trail{{newest}, newest, frame_});
    return {};
  }

  const double elapsed = now_ - trail->smoothed.time;
  trail->smoothed = {towards(trail->smoothed.place, place, 1 - std::exp(-elapsed / kSmoothingSeconds)), now_};
  trail->frame = frame_;
  std::vector<Point>& points = trail->points;
  if (now_ - points.back().time >= length_ / kMaxPoints) points.push_back(trail->smoothed);
  const double start = now_ - length_;
  while (points.size() > 1 && (points[1].time <= start || std::ssize(points) > kMaxPoints + 1))
    points.erase(points.begin());

  std::vector<Point> shown = points;
  shown.push_back(newest);
  // The tail recedes smoothly, not point by point.
  if (const Point oldest = shown[0]; oldest.time < start) {
    shown[0] = {towards(oldest.place, shown[1].place, (start - oldest.time) / (shown[1].time - oldest.time)), start};
  }
  return shown;
}

}  // namespace gsttorch
