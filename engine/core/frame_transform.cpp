#include "engine/core/frame_transform.hpp"

#include <algorithm>
#include <utility>

#include "engine/core/frame_mapping.hpp"
#include "engine/core/object_geometry.hpp"

namespace gsttorch {

FrameTransform FrameTransform::identity(Size frame) {
  return {frame, frame, whole_box(frame)};
}

FrameTransform FrameTransform::scaling(Size input, const Rect& target, Size output) {
  const Box visible = box_around(target);
  return {.input = input,
          .output = output,
          .visible = visible,
          .x = {visible.width() / static_cast<float>(input.width), visible.left},
          .y = {visible.height() / static_cast<float>(input.height), visible.top}};
}

Box FrameTransform::map(const Box& box) const {
  const Box turned = transposed ? Box{box.top, box.left, box.bottom, box.right} : box;
  const auto [left, right] = std::minmax({x.scale * turned.left + x.shift, x.scale * turned.right + x.shift});
  const auto [top, bottom] = std::minmax({y.scale * turned.top + y.shift, y.scale * turned.bottom + y.shift});
  return {left, top, right, bottom};
}

std::optional<Detection> FrameTransform::map(Detection object) const {
  object = moved(std::move(object), as_homography(*this));
  object.box = overlap_of(object.box, visible);
  if (object.box.area() <= 0) return std::nullopt;
  if (object.track) {
    for (TrailPoint& point : object.track->trail) point.box = map(point.box);
  }
  return object;
}

}  // namespace gsttorch
