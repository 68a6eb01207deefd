#include "engine/regions/footprint.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

namespace gsttorch {
namespace {

using ConvexPolygon = std::vector<Position>;

// It is positive if the point lies to the right of the edge, which is inside a clockwise polygon.
float side_of_edge(Position from, Position to, Position point) {
  return (to.x - from.x) * (point.y - from.y) - (to.y - from.y) * (point.x - from.x);
}

// The Sutherland-Hodgman algorithm.
ConvexPolygon clipped_by(ConvexPolygon polygon, const std::optional<RotatedBox>& box) {
  if (!box) return polygon;
  const std::array<Position, 4> corners = box->corners();
  for (std::size_t edge = 0; edge < corners.size(); ++edge) {
    const auto side = [&](Position point) { return side_of_edge(corners[edge], corners[(edge + 1) % 4], point); };
    ConvexPolygon kept;
    kept.reserve(polygon.size() + 1);
    for (std::size_t i = 0; i < polygon.size(); ++i) {
      const Position from = polygon[i];
      const Position to = polygon[(i + 1) % polygon.size()];
      if (side(from) >= 0) kept.push_back(from);
      if ((side(from) >= 0) == (side(to) >= 0)) continue;
      const float share = side(from) / (side(from) - side(to));
      kept.push_back({from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)});
    }
    polygon = std::move(kept);
  }
  return polygon;
}

float area_common_to(const Box& box, const std::optional<RotatedBox>& first, const std::optional<RotatedBox>& second) {
  if ((!first && !second) || box.area() <= 0) return box.area();
  ConvexPolygon polygon{{box.left, box.top}, {box.right, box.top}, {box.right, box.bottom}, {box.left, box.bottom}};
  polygon = clipped_by(clipped_by(std::move(polygon), first), second);
  float twice = 0;
  for (std::size_t i = 2; i < polygon.size(); ++i) twice += side_of_edge(polygon[0], polygon[i - 1], polygon[i]);
  return std::abs(twice) / 2;
}

}  // namespace

float Footprint::area() const {
  return area_common_to(box, rotated, std::nullopt);
}

float Footprint::shared_area(const Footprint& other) const {
  return area_common_to(overlap_of(box, other.box), rotated, other.rotated);
}

float Footprint::iou(const Footprint& other) const {
  const float shared = shared_area(other);
  return shared > 0 ? shared / std::max(shared, area() + other.area() - shared) : 0;
}

float Footprint::share_in(const Footprint& other) const {
  const float shared = shared_area(other);
  return shared > 0 ? shared / std::max(shared, area()) : 0;
}

}  // namespace gsttorch
