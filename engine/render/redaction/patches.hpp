// Areas to hide as a list of patches, which either processor can paint.
#pragma once

#include <span>
#include <vector>

#include "cuda/portable/paint.hpp"

namespace gsttorch {

enum class RedactionStyle : std::uint8_t { blur, pixelate, fill };

// Each area is clipped to the frame and grown to even corners. Its tiles grow with it, and coarser ones lie on top.
std::vector<Patch> redaction_patches(std::span<const Rect> areas, RedactionStyle style, Size frame,
                                     const PixelFormat& format);

// The parts of the frame that lie outside `view`.
std::vector<Rect> outside(const Rect& view, Size frame);

// Paints what redaction_patches() gave. Every mosaic takes its colours from the frame as it was.
void redact_on_cpu(const HostFrame& frame, std::span<const Patch> patches);

}  // namespace gsttorch
