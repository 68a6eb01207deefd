// The arithmetic that paints a drawing into a frame. It is in integers, so every device paints the same bytes.
#pragma once

#include <array>
#include <cstdint>

#include "cuda/portable/mosaic.hpp"

namespace gsttorch {

// An opaque rectangle: a solid colour, text on a background, or a mosaic of the frame's own pixels. Its corners are
// even or on the frame's edge, so it shares no chroma sample with pixels outside it.
struct Patch {
  Rect area;
  Samples ground{};
  Samples ink{};
  int mask_offset = -1;  // The start of the text's alpha mask, with one byte per pixel, or -1 if there is no text.
  int mask_stride = 0;
  Mosaic mosaic{};
};

// Paints the 2x2 pixels whose top left is (x, y), both even and inside the patch.
template <Space S>
GSTTORCH_PORTABLE void paint_cell(const Frame<S>& frame, const Patch& patch, Pointer<const std::uint8_t, S> masks,
                                  int x, int y) {
  const int right = x + 2 < patch.area.right() ? x + 2 : patch.area.right();
  const int bottom = y + 2 < patch.area.bottom() ? y + 2 : patch.area.bottom();
  const auto coverage = [&](int column, int row) -> int {
    if (patch.mask_offset < 0) return 0;
    const int mask_x = (column < right ? column : right - 1) - patch.area.x;
    const int mask_y = (row < bottom ? row : bottom - 1) - patch.area.y;
    return masks.get()[patch.mask_offset + mask_y * patch.mask_stride + mask_x];
  };
  for (int i = 0; i < 3; ++i) {
    const Component& component = frame.format.components[i];
    const int shift_x = component.across.shift;
    const int shift_y = component.down.shift;
    for (int row = y; row < bottom; row += 1 << shift_y) {
      for (int column = x; column < right; column += 1 << shift_x) {
        constexpr int kFull = 4 * 255;
        const int alpha = coverage(column, row) + coverage(column + shift_x, row) + coverage(column, row + shift_y) +
                          coverage(column + shift_x, row + shift_y);
        const int value = (patch.ground[i] * (kFull - alpha) + patch.ink[i] * alpha + kFull / 2) / kFull;
        frame.store(component, column >> shift_x, row >> shift_y, value << frame.format.unused_low_bits);
      }
    }
  }
}

}  // namespace gsttorch
