// The part of a frame that a second model sees of one object.
#pragma once

#include <optional>

#include "engine/core/detection.hpp"
#include "engine/core/output_kind.hpp"
#include "engine/core/view.hpp"

namespace gsttorch {

struct CropStyle {
  OutputKind output = OutputKind::objects;  // What the second model gives.
  Size input{1, 1};                         // Its input. Only the proportions matter.
  bool align = true;
  float margin = 0;  // It is added on each side, as a share of the crop's width and height.
};

// Five keypoints that form a face are moved to ArcFace's template. Four that span the object are the corners of a flat
// thing, which is seen from the front. A rotated box is turned upright. Any other object is cut out by its box.
// `picture` is the view of the whole frame. Returns nothing if the object lies outside it.
std::optional<View> crop_view(const Detection& object, const View& picture, const CropStyle& style);

}  // namespace gsttorch
