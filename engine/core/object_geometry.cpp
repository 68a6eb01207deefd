#include "engine/core/object_geometry.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace gsttorch {
namespace object_geometry {
namespace {

// How a mapping that keeps the axes reorders rows and columns.
struct Reordering {
  bool transposes = false;
  bool reverses_x = false;  // These two are the result's axes.
  bool reverses_y = false;

  bool is_none() const { return !transposes && !reverses_x && !reverses_y; }
};

Reordering reordering_of(const Homography& mapping) {
  const auto& matrix = mapping.matrix;
  return {matrix[1] != 0 || matrix[3] != 0, (matrix[0] + matrix[1]) * matrix[8] < 0,
          (matrix[3] + matrix[4]) * matrix[8] < 0};
}

std::shared_ptr<const MaskGrid> reordered(const MaskGrid& old, Reordering order) {
  MaskGrid grid{order.transposes ? Size{old.size.height, old.size.width} : old.size};
  grid.values.reserve(old.values.size());
  for (int row = 0; row < grid.size.height; ++row) {
    for (int column = 0; column < grid.size.width; ++column) {
      std::size_t x = order.reverses_x ? grid.size.width - 1 - column : column;
      std::size_t y = order.reverses_y ? grid.size.height - 1 - row : row;
      if (order.transposes) std::swap(x, y);
      grid.values.push_back(old.values[y * old.size.width + x]);
    }
  }
  return std::make_shared<const MaskGrid>(std::move(grid));
}

// Rounding would move the outline of a shallow grid. This factor still keeps the cells beside the outline in range.
float gain_for(const MaskGrid& grid) {
  int steepest = 1;
  const auto width = static_cast<std::size_t>(grid.size.width);
  for (std::size_t i = 0; i < grid.values.size(); ++i) {
    if (i % width > 0) steepest = std::max(steepest, std::abs(grid.values[i] - grid.values[i - 1]));
    if (i >= width) steepest = std::max(steepest, std::abs(grid.values[i] - grid.values[i - width]));
  }
  return std::max(1.0F, INT8_MAX / static_cast<float>(steepest));
}

// Resamples the part of the mask that lies in `cut`. The new box will have room for more, so the grid takes up the cut.
Mask warped(const Mask& mask, const Box& cut, const Homography& mapping) {
  constexpr float kFewestCells = 32;
  constexpr float kMostCells = 512;
  const float cells_per_x = static_cast<float>(mask.grid->size.width) / mask.area.width();
  const float cells_per_y = static_cast<float>(mask.grid->size.height) / mask.area.height();
  // A cell then is no larger than before, however the mask is turned.
  const float diagonal = std::hypot(cut.width() * cells_per_x, cut.height() * cells_per_y);
  const auto side =
      static_cast<int>(clamped(std::ceil(diagonal * std::numbers::sqrt2_v<float>), kFewestCells, kMostCells));
  const float gain = gain_for(*mask.grid);
  const Box area = mapping(cut);
  MaskGrid grid{{side, side}};
  const Homography to_old = Homography::between(whole_box(grid.size), area).then(mapping.inverse());
  grid.values.reserve(static_cast<std::size_t>(side) * side);
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      const auto [x, y] = to_old(Position{static_cast<float>(column) + 0.5F, static_cast<float>(row) + 0.5F});
      const float depth = std::min(std::min(x - cut.left, cut.right - x) * cells_per_x,
                                   std::min(y - cut.top, cut.bottom - y) * cells_per_y);
      const float value = clamped(gain * mask.at(x, y), -INT8_MAX, INT8_MAX);
      // The values fall as much outside the cut as they rise inside, so they cross zero on it.
      grid.values.push_back(static_cast<std::int8_t>(std::lround(value > 0 ? value * clamped(depth, -1, 1) : value)));
    }
  }
  return {std::make_shared<const MaskGrid>(std::move(grid)), area};
}

// Where a step that is centred on a point lands, as a step again.
Position mapped_step(const Homography& mapping, Position centre, Position step) {
  const auto& matrix = mapping.matrix;
  // Without perspective the centre plays no part, and it would only cost precision.
  if (matrix[6] == 0 && matrix[7] == 0) {
    return {(matrix[0] * step.x + matrix[1] * step.y) / matrix[8],
            (matrix[3] * step.x + matrix[4] * step.y) / matrix[8]};
  }
  const Position start = mapping(Position{centre.x - step.x / 2, centre.y - step.y / 2});
  const Position end = mapping(Position{centre.x + step.x / 2, centre.y + step.y / 2});
  return {end.x - start.x, end.y - start.y};
}

}  // namespace
}  // namespace object_geometry

Mask moved(const Mask& mask, const Homography& mapping) {
  if (!mapping.keeps_axes()) return object_geometry::warped(mask, mask.area, mapping);
  const object_geometry::Reordering order = object_geometry::reordering_of(mapping);
  return {order.is_none() ? mask.grid : object_geometry::reordered(*mask.grid, order), mapping(mask.area)};
}

RotatedBox moved(const RotatedBox& box, const Homography& mapping) {
  constexpr float kHalfTurn = std::numbers::pi_v<float>;
  const bool is_upright = mapping.keeps_axes() && object_geometry::reordering_of(mapping).is_none();
  if (is_upright && mapping.matrix[0] == mapping.matrix[4]) {
    const float scale = mapping.matrix[0] / mapping.matrix[8];
    return {mapping(box.centre), box.width * scale, box.height * scale, box.angle};
  }
  const float cosine = std::cos(box.angle);
  const float sine = std::sin(box.angle);
  const Position across = object_geometry::mapped_step(mapping, box.centre, {box.width * cosine, box.width * sine});
  const Position down = object_geometry::mapped_step(mapping, box.centre, {-box.height * sine, box.height * cosine});
  const float area = std::abs(across.x * down.y - across.y * down.x);
  RotatedBox result{mapping(box.centre), std::hypot(across.x, across.y), std::hypot(down.x, down.y), box.angle};
  if (std::max(result.width, result.height) <= 0) return result;
  float angle = 0;
  if (result.width >= result.height) {
    result.height = area / result.width;
    angle = std::atan2(across.y, across.x);
  } else {
    result.width = area / result.height;
    angle = std::atan2(down.y, down.x) - kHalfTurn / 2;
  }
  // Scaling keeps the angle in the model's own range.
  const float near = is_upright ? box.angle : 0;
  result.angle = near + std::remainder(angle - near, kHalfTurn);
  return result;
}

Detection moved(Detection object, const Homography& mapping) {
  if (object.mask) {
    object.mask = mapping.keeps_axes() ? moved(*object.mask, mapping)
                                       : object_geometry::warped(*object.mask, object.box, mapping);
  }
  if (object.rotated) object.rotated = moved(*object.rotated, mapping);
  object.box = object.rotated ? object.rotated->enclosing() : mapping(object.box);
  for (Keypoint& point : object.keypoints) point.position = mapping(point.position);
  return object;
}

Detection moved_to(Detection object, const Box& box) {
  if (object.box.area() > 0 && box.area() > 0) {
    const Homography mapping = Homography::between(object.box, box);
    object = moved(std::move(object), mapping);
  }
  object.box = box;
  return object;
}

}  // namespace gsttorch
