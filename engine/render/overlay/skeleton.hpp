#pragma once

#include <span>

#include "engine/render/overlay/canvas.hpp"

namespace gsttorch {

// Joins 17 points as COCO's body, and 21 as a hand. Other points stand alone. Unsure points are left out, with their
// bones. `line` is the width of a bone.
void draw_keypoints(Canvas& canvas, std::span<const Keypoint> points, const Triple& colour, float line);

}  // namespace gsttorch
