// Areas to hide as a list of patches, which either processor can paint.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/render/drawing.hpp"

namespace gsttorch {

enum class RedactionStyle : std::uint8_t { blur, pixelate, fill };

// What a frame hides.
struct HiddenAreas {
  std::vector<Rect> rects;
  std::vector<Contour> outlines;
  std::vector<std::int16_t> depths;  // Of the outlines' grids.
};

// Each area is clipped to the frame and grown to even corners. Its tiles grow with it, and coarser ones lie on top.
Drawing redaction_drawing(HiddenAreas areas, RedactionStyle style, Size frame, const PixelFormat& format);

// The parts of the frame that lie outside `view`.
std::vector<Rect> outside(const Rect& view, Size frame);

}  // namespace gsttorch
