// The overlap of two rotated boxes, as Ultralytics measures it for NMS: by ProbIoU, which takes each box for a
// Gaussian.
#pragma once

#include <cmath>

#include "cuda/portable/boxes.hpp"

namespace gsttorch {

// It has the mean and the covariance of a box's area.
struct BoxGaussian {
  float x;
  float y;
  float xx;
  float yy;
  float xy;
  int class_id;
};

GSTTORCH_PORTABLE inline BoxGaussian gaussian_of(const Box& unturned, float angle, int class_id) {
  const float along = unturned.width() * unturned.width() / 12;
  const float across = unturned.height() * unturned.height() / 12;
  const float cosine = cosf(angle);
  const float sine = sinf(angle);
  return {(unturned.left + unturned.right) / 2,
          (unturned.top + unturned.bottom) / 2,
          along * cosine * cosine + across * sine * sine,
          along * sine * sine + across * cosine * cosine,
          (along - across) * cosine * sine,
          class_id};
}

// One less the Hellinger distance.
GSTTORCH_PORTABLE inline float probiou(const BoxGaussian& a, const BoxGaussian& b) {
  constexpr float kTiny = 1e-7F;
  const float dx = a.x - b.x;
  const float dy = a.y - b.y;
  const float xx = a.xx + b.xx;
  const float yy = a.yy + b.yy;
  const float xy = a.xy + b.xy;
  const float joint = xx * yy - xy * xy;
  const float own = sqrtf(fmaxf(a.xx * a.yy - a.xy * a.xy, 0) * fmaxf(b.xx * b.yy - b.xy * b.xy, 0));
  const float of_centres = (xx * dy * dy + yy * dx * dx - 2 * xy * dx * dy) / (4 * (joint + kTiny));
  const float of_shapes = logf(joint / (4 * own + kTiny) + kTiny) / 2;
  const float bhattacharyya = fmaxf(fminf(of_centres + of_shapes, 100), kTiny);
  return 1 - sqrtf(1 - expf(-bhattacharyya) + kTiny);
}

// Decides whether one rotated box suppresses another. Unlike in greedy NMS, a box does so even if it is itself
// suppressed.
class RotatedOverlap {
 public:
  GSTTORCH_PORTABLE explicit RotatedOverlap(float max_iou) : max_iou_(max_iou) {
    // The Bhattacharyya distance at that overlap. It is at least dx * dx / (4 * (a.xx + b.xx)), and likewise for y.
    const float distance = fminf(-logf(max_iou * (2 - max_iou)), 16);
    squared_reach_ = 4.04F * fmaxf(distance, 0);
  }

  GSTTORCH_PORTABLE bool suppresses(const BoxGaussian& better, const BoxGaussian& other) const {
    const float dx = better.x - other.x;
    const float dy = better.y - other.y;
    return better.class_id == other.class_id && dx * dx <= squared_reach_ * (better.xx + other.xx) &&
           dy * dy <= squared_reach_ * (better.yy + other.yy) && probiou(better, other) >= max_iou_;
  }

  // A box can suppress another only if these areas touch.
  Box reach_of(const BoxGaussian& box) const {
    return Box{box.x, box.y, box.x, box.y}.grown(sqrtf(squared_reach_ * box.xx), sqrtf(squared_reach_ * box.yy));
  }

 private:
  float max_iou_;
  float squared_reach_ = 0;  // In variances.
};

}  // namespace gsttorch
