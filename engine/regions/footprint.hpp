// The area that an object covers: its box, or its rotated box if it has one.
#pragma once

#include <optional>

#include "engine/core/box.hpp"
#include "engine/core/rotated_box.hpp"

namespace gsttorch {

// It is the part of `rotated` that lies in `box`.
struct Footprint {
  Box box;
  std::optional<RotatedBox> rotated;

  Footprint inside(const Box& window) const { return {overlap_of(box, window), rotated}; }

  float area() const;
  float shared_area(const Footprint& other) const;
  float iou(const Footprint& other) const;
  // The share of this one that the other covers.
  float share_in(const Footprint& other) const;
};

}  // namespace gsttorch
