#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/core/frame.hpp"

namespace gsttorch {

// A line of text as ink coverage, a byte for each pixel, with a margin. Its sides are even, and its height
// depends on the letter size alone.
struct TextBitmap {
  Size size;
  std::vector<std::uint8_t> coverage;
  bool missing_glyphs = false;  // No installed font has one of its letters.
};

// Renders plain text, or recalls it from a bounded cache that the process shares. Thread-safe.
std::shared_ptr<const TextBitmap> render_text(const std::string& text, int letter_pixels);

}  // namespace gsttorch
