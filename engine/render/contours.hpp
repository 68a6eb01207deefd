// Turns boxes, lines and masks into contours. All lengths here are in pixels.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cuda/portable/contour.hpp"
#include "engine/core/mask.hpp"
#include "engine/core/rotated_box.hpp"

namespace gsttorch {

int in_subpixels(float pixels);

bool is_finite(const Box& box);
bool is_finite(const RotatedBox& box);

RoundedRect rounded_rect(const Box& box, float radius);
RoundedRect rounded_rect(const RotatedBox& box, float radius);
// A line with round ends. It is a disc if the two points are one.
RoundedRect capsule(Position from, Position to, float radius);

// The cells of 2x2 pixels that the rectangle touches, as far as they lie in `limit`.
Rect cells_under(const RoundedRect& rect, const Rect& limit);

// The larger side of one of the mask's cells.
float cell_size(const Mask& mask);

// The part of a mask that lies in `box`, grown by `margin`. Its grid is appended to `depths`, and is about as fine as
// the mask's own. There is no contour if that part is empty, or if the mask's area is not a real rectangle.
std::optional<Contour> mask_contour(const Mask& mask, const Box& box, float margin, std::vector<std::int16_t>& depths);

}  // namespace gsttorch
