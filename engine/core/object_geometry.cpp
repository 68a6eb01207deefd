#include "engine/core/object_geometry.hpp"

#include <cmath>
#include <numbers>
#include <utility>

namespace gsttorch {
namespace {

bool is_upright(const Homography& mapping) {
  return mapping.keeps_axes() && mapping.matrix[0] > 0 && mapping.matrix[4] > 0;
}

// A grid of the same resolution. A mirror or a quarter turn only rearranges the cells.
Size grid_after(Size grid, const Homography& mapping) {
  if (mapping.keeps_axes()) return mapping.matrix[0] == 0 ? Size{grid.height, grid.width} : grid;
  return {grid.width + grid.height, grid.width + grid.height};
}

}  // namespace

Mask moved(const Mask& mask, const Homography& mapping) {
  const Box area = mapping(mask.area);
  if (is_upright(mapping)) return {mask.grid, area};
  MaskGrid grid{grid_after(mask.grid->size, mapping)};
  const Homography to_old = Homography::between(whole_box(grid.size), area).then(mapping.inverse());
  grid.values.reserve(static_cast<std::size_t>(grid.size.width) * grid.size.height);
  for (int row = 0; row < grid.size.height; ++row) {
    for (int column = 0; column < grid.size.width; ++column) {
      const auto [x, y] = to_old(Position{static_cast<float>(column) + 0.5F, static_cast<float>(row) + 0.5F});
      const bool is_covered =
          x >= mask.area.left && x <= mask.area.right && y >= mask.area.top && y <= mask.area.bottom;
      grid.values.push_back(static_cast<std::int8_t>(is_covered ? std::lround(mask.at(x, y)) : -INT8_MAX));
    }
  }
  return {std::make_shared<const MaskGrid>(std::move(grid)), area};
}

RotatedBox moved(const RotatedBox& box, const Homography& mapping) {
  // Where an axis of the box lands, from the middle of one side to the middle of the other.
  const auto axis = [&](float length, float angle) {
    const float dx = length * std::cos(angle) / 2;
    const float dy = length * std::sin(angle) / 2;
    const Position start = mapping(Position{box.centre.x - dx, box.centre.y - dy});
    const Position end = mapping(Position{box.centre.x + dx, box.centre.y + dy});
    return Position{end.x - start.x, end.y - start.y};
  };
  constexpr float kHalfTurn = std::numbers::pi_v<float>;
  const Position across = axis(box.width, box.angle);
  const Position down = axis(box.height, box.angle + kHalfTurn / 2);
  const float area = std::abs(across.x * down.y - across.y * down.x);
  RotatedBox result{mapping(box.centre), std::hypot(across.x, across.y), std::hypot(down.x, down.y), box.angle};
  if (area <= 0) return result;
  float angle = 0;
  if (result.width >= result.height) {
    result.height = area / result.width;
    angle = std::atan2(across.y, across.x);
  } else {
    result.width = area / result.height;
    angle = std::atan2(down.y, down.x) - kHalfTurn / 2;
  }
  // Scaling keeps the angle in the model's own range.
  const float near = is_upright(mapping) ? box.angle : 0;
  result.angle = near + std::remainder(angle - near, kHalfTurn);
  return result;
}

Detection moved(Detection object, const Homography& mapping) {
  if (object.rotated) object.rotated = moved(*object.rotated, mapping);
  object.box = object.rotated ? object.rotated->enclosing() : mapping(object.box);
  if (object.mask) object.mask = moved(*object.mask, mapping);
  for (Keypoint& point : object.keypoints) point.position = mapping(point.position);
  return object;
}

Detection moved_to(Detection object, const Box& box) {
  if (object.box.area() > 0) {
    const Homography mapping = Homography::between(object.box, box);
    object = moved(std::move(object), mapping);
  }
  object.box = box;
  return object;
}

}  // namespace gsttorch
