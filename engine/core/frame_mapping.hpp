#pragma once

#include "engine/core/frame_transform.hpp"
#include "engine/core/homography.hpp"

namespace gsttorch {

inline Homography as_homography(const FrameTransform& transform) {
  const FrameTransform::Axis& x = transform.x;
  const FrameTransform::Axis& y = transform.y;
  if (transform.transposed) return {{0, x.scale, x.shift, y.scale, 0, y.shift, 0, 0, 1}};
  return Homography::scaling(x.scale, y.scale, x.shift, y.shift);
}

}  // namespace gsttorch
