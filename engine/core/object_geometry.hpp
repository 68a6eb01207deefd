// Moves all of an object's geometry together: its box, mask, keypoints and rotation.
#pragma once

#include "engine/core/detection.hpp"
#include "engine/core/homography.hpp"

namespace gsttorch {

// The result is not clipped.
Detection moved(Detection object, const Homography& mapping);

// Stretches the object so that its box becomes `box`.
Detection moved_to(Detection object, const Box& box);

Mask moved(const Mask& mask, const Homography& mapping);

// A mapping that does not keep angles turns a rectangle into another shape. The result then has that shape's longer
// axis and its area. The angle of a box that was mirrored or turned lies between -pi/2 and pi/2.
RotatedBox moved(const RotatedBox& box, const Homography& mapping);

}  // namespace gsttorch
