#include "engine/core/placement.hpp"

#include <cmath>

namespace gsttorch {

Box box_around(const Rect& rect) {
  return {static_cast<float>(rect.x), static_cast<float>(rect.y), static_cast<float>(rect.right()),
          static_cast<float>(rect.bottom())};
}

Box box_around(const Detection& object) {
  return {object.x, object.y, object.x + object.width, object.y + object.height};
}

Box overlap_of(const Box& a, const Box& b) {
  const float left = std::max(a.left, b.left);
  const float top = std::max(a.top, b.top);
  return {left, top, std::max(left, std::min(a.right, b.right)), std::max(top, std::min(a.bottom, b.bottom))};
}

Box hull_of(const Box& a, const Box& b) {
  return {std::min(a.left, b.left), std::min(a.top, b.top), std::max(a.right, b.right), std::max(a.bottom, b.bottom)};
}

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
  const Box moved = map(box_around(object));
  const Box shown = overlap_of(moved, area);
  if (shown.area() <= 0) return std::nullopt;
  // Working out a width again from its edges would change its last bits.
  if (!has_moved() && shown.area() == moved.area()) return object;
  object.x = shown.left;
  object.y = shown.top;
  object.width = shown.width();
  object.height = shown.height();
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
