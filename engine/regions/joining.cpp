#include "engine/regions/joining.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

namespace gsttorch {
namespace {

constexpr float kMostJoinedCells = 256;  // Along a side, so that a mask does not grow with the frame.

// How far a point lies inside a window. It is negative outside.
float depth_in(const Box& window, Position point) {
  return std::min({point.x - window.left, window.right - point.x, point.y - window.top, window.bottom - point.y});
}

// Takes the greater value in each cell whose centre the piece's box holds, or nearly so.
void add_to_union(const Mask& mask, const Box& box, const Box& area, MaskGrid& grid) {
  const Homography to_cells = Homography::between(area, whole_box(grid.size));
  const Homography to_frame = to_cells.inverse();
  const Rect cells = pixels_in(overlap_of(to_cells(box).grown(0.5F, 0.5F), whole_box(grid.size)));
  for (int row = cells.y; row < cells.bottom(); ++row) {
    for (int column = cells.x; column < cells.right(); ++column) {
      const auto [x, y] = to_frame(Position{static_cast<float>(column) + 0.5F, static_cast<float>(row) + 0.5F});
      std::int8_t& value = grid.values[static_cast<std::size_t>(row) * grid.size.width + column];
      value = std::max(value, static_cast<std::int8_t>(std::lround(mask.at(x, y))));
    }
  }
}

// The grid is twice as fine as the finest piece's, since its cells lie between theirs.
std::optional<Mask> joined_mask(std::span<const ObjectPiece> pieces, const Box& area) {
  float cells_per_pixel = 0;
  for (const ObjectPiece& piece : pieces) {
    if (const std::optional<Mask>& mask = piece.object->mask)
      cells_per_pixel = std::max(cells_per_pixel, 2 * static_cast<float>(mask->grid->size.width) / mask->area.width());
  }
  if (cells_per_pixel == 0) return std::nullopt;
  const auto cells = [&](float length) {
    return static_cast<int>(clamped(std::ceil(length * cells_per_pixel), 1, kMostJoinedCells));
  };
  MaskGrid grid{{cells(area.width()), cells(area.height())}};
  grid.values.assign(static_cast<std::size_t>(grid.size.width) * grid.size.height, -INT8_MAX);
  for (const ObjectPiece& piece : pieces) {
    if (const std::optional<Mask>& mask = piece.object->mask) add_to_union(*mask, piece.object->box, area, grid);
  }
  return Mask{std::make_shared<const MaskGrid>(std::move(grid)), area};
}

// A model pushes the points that it cannot see to the edge of its tile, and may be sure of them.
std::vector<Keypoint> joined_keypoints(std::span<const ObjectPiece> pieces) {
  std::vector<Keypoint> points = pieces.front().object->keypoints;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const auto merit = [&](const ObjectPiece& piece) {
      if (i >= piece.object->keypoints.size()) return -1.0F;
      const Keypoint& point = piece.object->keypoints[i];
      const float margin = std::min(piece.window.width(), piece.window.height()) / 10;
      return point.confidence * clamped(depth_in(piece.window, point.position) / margin, 0.1F, 1);
    };
    points[i] = std::ranges::max(pieces, {}, merit).object->keypoints.at(i);
  }
  return points;
}

RotatedBox enclosing_at(float angle, std::span<const Position> points) {
  const float cosine = std::cos(angle);
  const float sine = std::sin(angle);
  const Homography to_axes{{cosine, sine, 0, -sine, cosine, 0, 0, 0, 1}};
  Box extent{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const Position point : points) {
    const auto [x, y] = to_axes(point);
    extent = hull_of(extent, {x, y, x, y});
  }
  const Position middle{(extent.left + extent.right) / 2, (extent.top + extent.bottom) / 2};
  return {to_axes.inverse()(middle), extent.width(), extent.height(), angle};
}

// The smallest box at any piece's angle, or along the line through the pieces. The angle of a short piece is unsure.
std::optional<RotatedBox> joined_rotation(std::span<const ObjectPiece> pieces) {
  std::vector<RotatedBox> boxes;
  std::vector<Position> corners;
  for (const ObjectPiece& piece : pieces) {
    if (const std::optional<RotatedBox>& box = piece.object->rotated) {
      boxes.push_back(*box);
      for (const Position corner : box->corners()) corners.push_back(corner);
    }
  }
  if (boxes.empty()) return std::nullopt;
  const RotatedBox first = boxes.front();
  RotatedBox best = enclosing_at(first.angle, corners);
  for (const RotatedBox& box : boxes) {
    for (const float angle : {box.angle, std::atan2(box.centre.y - first.centre.y, box.centre.x - first.centre.x)}) {
      // A quarter turn gives the same box, so the result stays near the model's own angle.
      const float near = first.angle + std::remainder(angle - first.angle, std::numbers::pi_v<float> / 2);
      const RotatedBox other = enclosing_at(near, corners);
      if (other.width * other.height < best.width * best.height) best = other;
    }
  }
  return best;
}

}  // namespace

Detection joined(std::span<const ObjectPiece> pieces) {
  Detection whole = *pieces.front().object;
  Box seen = pieces.front().window;
  for (const ObjectPiece& piece : pieces) {
    whole.box = hull_of(whole.box, piece.object->box);
    seen = hull_of(seen, piece.window);
  }
  whole.rotated = joined_rotation(pieces);
  if (whole.rotated) whole.box = overlap_of(whole.rotated->enclosing(), seen);
  whole.mask = joined_mask(pieces, whole.box);
  whole.keypoints = joined_keypoints(pieces);
  return whole;
}

}  // namespace gsttorch
