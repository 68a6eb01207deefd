// Takes a kept box's rotation, keypoints and mask from the model's input to the frame.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/core/detection.hpp"
#include "engine/core/letterbox.hpp"
#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

// It serves the boxes of one image. Its arguments must outlive it.
class ObjectPlacer {
 public:
  ObjectPlacer(const OutputMapping& mapping, const Letterbox& letterbox);

  // An object with only its geometry, or nothing if it lies wholly in the padding. `record` is empty if the box has
  // none.
  std::optional<Detection> place(const Candidate& candidate, std::span<const std::uint32_t> record) const;

 private:
  std::vector<Keypoint> keypoints_in(std::span<const std::uint32_t> record) const;
  Mask mask_in(std::span<const std::uint32_t> record, const Box& box) const;
  Box as_torchvision_pastes(const Box& area) const;

  const OutputMapping* mapping_;
  const Letterbox* letterbox_;
  Homography to_frame_;
  // For masks that cover the input: the cells that are used, and the part of the input that they are stretched over.
  Rect cells_;
  Box covered_;
  // Keypoints are shifted, and then kept within these bounds. Both are in pixels of the input.
  Position keypoint_shift_;
  Box keypoint_bounds_{-INFINITY, -INFINITY, INFINITY, INFINITY};
};

}  // namespace gsttorch
