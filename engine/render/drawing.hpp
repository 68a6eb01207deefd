// What is to be painted into a frame, in a form that either processor can paint.
#pragma once

#include <cstdint>
#include <vector>

#include "cuda/portable/paint.hpp"

namespace gsttorch {

// Both lists are bottom first, and all their areas lie inside the frame. The figures lie over the patches.
struct Drawing {
  std::vector<Patch> patches;
  std::vector<Figure> figures;
  std::vector<std::uint8_t> letters;
  std::vector<std::int16_t> depths;
  bool missing_glyphs = false;

  bool is_empty() const { return patches.empty() && figures.empty(); }
  PaintData data() const { return {letters.data(), depths.data()}; }
};

// Every mosaic takes its colours from the frame as it was.
void paint_on_cpu(const HostFrame& frame, const Drawing& drawing);

}  // namespace gsttorch
