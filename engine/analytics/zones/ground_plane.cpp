#include "engine/analytics/zones/ground_plane.hpp"

#include <utility>

#include "engine/analytics/zones/least_squares.hpp"

namespace gsttorch {
namespace {

// Places are trusted up to this many times as far from the camera as the farthest known point.
constexpr double kFarthestPlace = 8;

using PlaneMapping = std::array<std::array<double, 3>, 3>;

// From the ground to the picture, this is proportional to the point's depth in front of the camera.
double divisor_at(const PlaneMapping& matrix, Point point) {
  return matrix[2][0] * point.x + matrix[2][1] * point.y + matrix[2][2];
}

Point projected(const PlaneMapping& matrix, Point point) {
  const double divisor = divisor_at(matrix, point);
  return {(matrix[0][0] * point.x + matrix[0][1] * point.y + matrix[0][2]) / divisor,
          (matrix[1][0] * point.x + matrix[1][1] * point.y + matrix[1][2]) / divisor};
}

PlaneMapping inverted(const PlaneMapping& matrix) {
  const auto cofactor = [&](std::size_t row, std::size_t column) {
    const auto at = [&](std::size_t down, std::size_t across) {
      return matrix[(row + down) % 3][(column + across) % 3];
    };
    return at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1);
  };
  double determinant = 0;
  for (std::size_t i = 0; i < 3; ++i) determinant += matrix[0][i] * cofactor(0, i);
  PlaneMapping inverse{};
  for (std::size_t i = 0; i < 3; ++i) {
    for (std::size_t j = 0; j < 3; ++j) inverse[i][j] = cofactor(j, i) / determinant;
  }
  return inverse;
}

}  // namespace

// This is the direct linear transform. Its second round divides by the depths, so that errors are in the picture.
std::optional<GroundPlane> GroundPlane::fit(std::vector<GroundPoint> points) {
  GroundPlane plane;
  plane.points_ = std::move(points);
  const auto count = static_cast<double>(plane.points_.size());
  for (const GroundPoint& point : plane.points_) {
    plane.middle_ = {plane.middle_.x + point.metres.x / count, plane.middle_.y + point.metres.y / count};
  }
  plane.to_picture_[2][2] = 1;
  for (int round = 0; round < 2; ++round) {
    LeastSquares<8> equations;
    for (const auto& [picture, metres] : plane.points_) {
      const auto [x, y] = plane.centred(metres);
      const double weight = std::pow(divisor_at(plane.to_picture_, {x, y}), -2);
      equations.add({x, y, 1, 0, 0, 0, -picture.x * x, -picture.x * y}, picture.x, weight);
      equations.add({0, 0, 0, x, y, 1, -picture.y * x, -picture.y * y}, picture.y, weight);
    }
    const auto solution = equations.solve();
    if (!solution) return std::nullopt;
    for (std::size_t i = 0; i < solution->values.size(); ++i) plane.to_picture_[i / 3][i % 3] = solution->values[i];
  }
  for (const GroundPoint& point : plane.points_) {
    const double depth = divisor_at(plane.to_picture_, plane.centred(point.metres));
    if (depth <= 0) return std::nullopt;
    plane.largest_depth_ = std::max(plane.largest_depth_, depth);
  }
  plane.to_ground_ = inverted(plane.to_picture_);
  return plane;
}

std::optional<GroundPlane::Place> GroundPlane::locate(Point picture) const {
  const double nearness = divisor_at(to_ground_, picture);  // 1 over the depth.
  if (!(nearness * largest_depth_ * kFarthestPlace > 1)) return std::nullopt;
  const auto gradient = [&](std::size_t axis, double coordinate) {
    return Point{(to_picture_[axis][0] - coordinate * to_picture_[2][0]) * nearness,
                 (to_picture_[axis][1] - coordinate * to_picture_[2][1]) * nearness};
  };
  return Place{projected(to_ground_, picture), gradient(0, picture.x), gradient(1, picture.y)};
}

double GroundPlane::misfit(const GroundPoint& point) const {
  return Segment{projected(to_picture_, centred(point.metres)), point.picture}.length();
}

}  // namespace gsttorch
