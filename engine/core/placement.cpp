#include "engine/core/placement.hpp"

#include <cmath>

namespace gsttorch {

PicturePlacement PicturePlacement::whole(Size frame) {
  return {frame, box_around(Rect{0, 0, frame.width, frame.height})};
}

PicturePlacement PicturePlacement::scaled(Size picture, const Rect& target, Size frame) {
  const Box area = box_around(target);
  return {frame,
          area,
          false,
          {area.width() / static_cast<float>(picture.width), area.left},
          {area.height() / static_cast<float>(picture.height), area.top}};
}

Box PicturePlacement::map(const Box& box) const {
  const Box turned = transposed ? Box{box.top, box.left, box.bottom, box.right} : box;
  const auto [left, right] = std::minmax({x.scale * turned.left + x.shift, x.scale * turned.right + x.shift});
  const auto [top, bottom] = std::minmax({y.scale * turned.top + y.shift, y.scale * turned.bottom + y.shift});
  return {left, top, right, bottom};
}

std::optional<Detection> PicturePlacement::map(Detection object) const {
  object.box = overlap_of(map(object.box), area);
  if (object.box.area() <= 0) return std::nullopt;
  if (object.track) {
    for (TrailPoint& point : object.track->trail) point.box = map(point.box);
  }
  return object;
}

PicturePlacement PicturePlacement::then(Size input, const PicturePlacement& step) const {
  const auto after = [](const Axis& first, const Axis& second) {
    return Axis{second.scale * first.scale, second.scale * first.shift + second.shift};
  };
  PicturePlacement both{step.frame,
                        step.area,
                        transposed != step.transposed,
                        after(step.transposed ? y : x, step.x),
                        after(step.transposed ? x : y, step.y),
                        known && step.known && input == frame};
  if (both.known) both.area = overlap_of(step.map(area), step.area);
  return both;
}

}  // namespace gsttorch
