#include "engine/render/redaction/outlines.hpp"

#include <algorithm>
#include <cmath>

#include "engine/render/contours.hpp"
#include "engine/render/redaction/box_motion.hpp"

namespace gsttorch {

std::optional<Outline> outline_of(const Detection& object, Size frame, const RedactionRules& rules,
                                  std::vector<std::int16_t>& depths) {
  // A patch tests the centre of each cell, so this much more takes in every cell that the outline touches.
  constexpr float kCellReach = 1.5F;
  const Box box = overlap_of(object.box, whole_box(frame));
  if (object.is_predicted() || object.crop_skipped || !is_finite(object.box) || box.area() <= 0) return std::nullopt;
  if (object.mask) {
    // A mask says nothing finer than its cells.
    const float size = box_motion::size_of(box);
    const float margin = rules.margin * size + clamped(cell_size(*object.mask), 1, size) + kCellReach;
    const std::optional<Contour> contour = mask_contour(*object.mask, box, margin, depths);
    return contour ? std::optional(Outline{*contour, box.grown(margin, margin)}) : std::nullopt;
  }
  if (!object.rotated || !is_finite(*object.rotated)) return std::nullopt;
  RotatedBox rotated = *object.rotated;
  if (std::min(rotated.width, rotated.height) <= 0) return std::nullopt;
  rotated.width += 2 * (rules.padding * rotated.width + kCellReach);
  rotated.height += 2 * (rules.padding * rotated.height + kCellReach);
  return Outline{{rounded_rect(rotated, 0)}, rotated.enclosing()};
}

}  // namespace gsttorch
