#include "engine/render/overlay/skeleton.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "engine/render/contours.hpp"

namespace gsttorch {
namespace {

struct Bone {
  int from = 0;
  int to = 0;
};

constexpr std::size_t kBodyPoints = 17;
constexpr std::size_t kHandPoints = 21;
constexpr int kFacePoints = 5;  // A body's first points. They lie close together, so they are drawn finer.

// The face, the trunk, the arms and the legs.
constexpr auto kBodyBones = std::to_array<Bone>({{0, 1},
                                                 {0, 2},
                                                 {1, 3},
                                                 {2, 4},
                                                 {5, 6},
                                                 {5, 11},
                                                 {6, 12},
                                                 {11, 12},
                                                 {5, 7},
                                                 {7, 9},
                                                 {6, 8},
                                                 {8, 10},
                                                 {11, 13},
                                                 {13, 15},
                                                 {12, 14},
                                                 {14, 16}});
// The palm, and then each finger from the thumb on.
constexpr auto kHandBones = std::to_array<Bone>({{0, 1},   {0, 5},   {5, 9},   {9, 13},  {13, 17}, {0, 17},  {1, 2},
                                                 {2, 3},   {3, 4},   {5, 6},   {6, 7},   {7, 8},   {9, 10},  {10, 11},
                                                 {11, 12}, {13, 14}, {14, 15}, {15, 16}, {17, 18}, {18, 19}, {19, 20}});

std::span<const Bone> bones_of(std::size_t points) {
  if (points == kBodyPoints) return kBodyBones;
  return points == kHandPoints ? kHandBones : std::span<const Bone>();
}

bool is_sure(const Keypoint& point) {
  constexpr float kLeastConfidence = 0.5F;
  constexpr float kFarthest = 4.0F * kLargestFrameSide;
  return point.confidence >= kLeastConfidence && std::abs(point.position.x) + std::abs(point.position.y) < kFarthest;
}

}  // namespace

void draw_keypoints(Canvas& canvas, std::span<const Keypoint> points, const Triple& colour, float line) {
  const std::span<const Bone> bones = bones_of(points.size());
  const auto radius_at = [&](int index) {
    const bool is_fine = points.size() > kHandPoints || (points.size() == kBodyPoints && index < kFacePoints);
    return line * (is_fine ? 0.3F : 0.5F);
  };
  const auto add_bones = [&](float casing, const Brush& brush) {
    for (const auto& [from, to] : bones) {
      if (!is_sure(points[from]) || !is_sure(points[to])) continue;
      canvas.add(capsule(points[from].position, points[to].position, radius_at(from) + casing), brush);
    }
  };
  // A faint dark casing keeps the bones clear of a background of their own colour.
  add_bones(std::max(0.6F, line / 4), {kNearBlack, 0.35F});
  add_bones(0, {colour});
  for (int i = 0; i < std::ssize(points); ++i) {
    if (!is_sure(points[i])) continue;
    const Position& place = points[i].position;
    const float radius = std::max(1.2F, 2.3F * radius_at(i));
    canvas.add(capsule(place, place, radius), {canvas.is_grey() ? kNearBlack : colour});
    canvas.add(capsule(place, place, 0.62F * radius), {kWhite});
  }
}

}  // namespace gsttorch
