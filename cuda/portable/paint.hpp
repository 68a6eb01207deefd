// The arithmetic that paints a drawing into a frame. It is in integers, so every device paints the same bytes.
// Painting goes by cells of 2x2 pixels, which own their chroma samples. The corners of each `area` below are therefore
// even, or on the frame's edge.
#pragma once

#include <array>
#include <cstdint>

#include "cuda/portable/contour.hpp"
#include "cuda/portable/mosaic.hpp"

namespace gsttorch {

inline constexpr int kOpaque = 256;

// Where a text's ink is in a drawing's `letters`. The steps turn the text as the frame is turned.
struct Ink {
  int offset = -1;  // Of the byte for the area's top left pixel, or -1 if there is no text.
  int step_across = 0;
  int step_down = 0;
};

// One colour, blended into the frame: a text, or a contour with an antialiased edge.
struct Figure {
  Rect area;  // Nothing is painted outside it.
  Samples colour{};
  Contour contour{};
  int edge_width = 0;  // The edge lies inside the contour. It is in subpixels.
  int edge_alpha = kOpaque;
  int fill_alpha = kOpaque;
  Ink ink{};
};

// An opaque area that redacts: a solid colour, or a mosaic of the frame's own pixels.
struct Patch {
  Rect area;
  Samples ground{};
  Mosaic mosaic{};
  bool has_contour = false;  // It covers only the cells whose centres lie in `contour`.
  Contour contour{};

  GSTTORCH_PORTABLE int depth_of_cell(const std::int16_t* depths, int x, int y) const {
    return contour.depth_at(depths, (x + 1) * kSubpixels, (y + 1) * kSubpixels);
  }
  GSTTORCH_PORTABLE bool covers_cell(const std::int16_t* depths, int x, int y) const {
    return area.contains(x, y) && (!has_contour || depth_of_cell(depths, x, y) >= 0);
  }
};

// The arrays that figures and patches refer to, in the memory of the processor that paints.
struct PaintData {
  const std::uint8_t* letters = nullptr;
  const std::int16_t* depths = nullptr;
};

// The GPU paints the frame in square bins. Each lists the figures or patches that touch it, bottom first.
struct Bin {
  static constexpr int kSide = 32;

  int x = 0;
  int y = 0;
  int first = 0;  // Its part of the list of entries.
  int end = 0;
};

// A grey format names its one component three times.
GSTTORCH_PORTABLE inline int distinct_components(const PixelFormat& format) {
  const Component& first = format.components[0];
  const Component& second = format.components[1];
  return first.plane == second.plane && first.offset == second.offset ? 1 : 3;
}

GSTTORCH_PORTABLE inline int alpha_at(const Figure& figure, const PaintData& data, int x, int y) {
  if (const Ink& ink = figure.ink; ink.offset >= 0) {
    const int coverage =
        data.letters[ink.offset + (x - figure.area.x) * ink.step_across + (y - figure.area.y) * ink.step_down];
    return coverage + coverage / 128;
  }
  constexpr int kHalf = kSubpixels / 2;
  const auto coverage = [](int depth) { return depth < -kHalf ? 0 : (depth > kHalf ? 2 * kHalf : depth + kHalf); };
  const int depth = figure.contour.depth_at(data.depths, x * kSubpixels + kHalf, y * kSubpixels + kHalf);
  const int filled = coverage(depth - figure.edge_width);
  return (figure.fill_alpha * filled + figure.edge_alpha * (coverage(depth) - filled)) / kSubpixels;
}

// A stretch of a figure that has one alpha, which lets a painter skip it or fill it at once.
struct Plateau {
  int reach = 0;  // In pixels, across and down together. There is no such stretch unless it is positive.
  int alpha = 0;
};

// Looks around the top left corner of the pixel (x, y).
GSTTORCH_PORTABLE inline Plateau plateau_at(const Figure& figure, const PaintData& data, int x, int y) {
  if (figure.ink.offset >= 0) return {};
  const int depth = figure.contour.depth_at(data.depths, x * kSubpixels, y * kSubpixels);
  const int from_edge = depth < 0 ? -depth : depth - figure.edge_width;
  return {figure.contour.pixels_within(from_edge - kSubpixels / 2), depth < 0 ? 0 : figure.fill_alpha};
}

// `alphas` is the sum over four pixels. The sample and the result are as stored.
GSTTORCH_PORTABLE inline int blended(int sample, int colour, int alphas, int unused_low_bits) {
  constexpr int kBits = 10;
  static_assert(4 * kOpaque == 1 << kBits);
  const int old = sample >> unused_low_bits;
  return (old + (((colour - old) * alphas + 2 * kOpaque) >> kBits)) << unused_low_bits;
}

// Paints the 2x2 pixels whose top left is (x, y), both even and inside the figure's area.
template <Space S>
GSTTORCH_PORTABLE void paint_cell(const Frame<S>& frame, const Figure& figure, const PaintData& data, int x, int y) {
  const int last_x = x + 1 < figure.area.right() ? 1 : 0;
  const int last_y = y + 1 < figure.area.bottom() ? 1 : 0;
  const std::array<int, 4> alphas{alpha_at(figure, data, x, y), alpha_at(figure, data, x + last_x, y),
                                  alpha_at(figure, data, x, y + last_y),
                                  alpha_at(figure, data, x + last_x, y + last_y)};
  if (alphas[0] + alphas[1] + alphas[2] + alphas[3] == 0) return;
  for (int i = 0; i < distinct_components(frame.format); ++i) {
    const Component& component = frame.format.components[i];
    const int shift_x = component.across.shift;
    const int shift_y = component.down.shift;
    for (int dy = 0; dy <= last_y; dy += 1 << shift_y) {
      for (int dx = 0; dx <= last_x; dx += 1 << shift_x) {
        const int upper = 2 * dy + dx;
        const int lower = upper + 2 * shift_y;
        const int sum = alphas[upper] + alphas[upper + shift_x] + alphas[lower] + alphas[lower + shift_x];
        if (sum == 0) continue;
        const int column = (x + dx) >> shift_x;
        const int row = (y + dy) >> shift_y;
        frame.store(component, column, row,
                    blended(frame.load(component, column, row), figure.colour[i], sum, frame.format.unused_low_bits));
      }
    }
  }
}

// Paints a cell that the patch covers. `colours` are the means of its tiles, if it is a mosaic.
template <Space S>
GSTTORCH_PORTABLE void paint_cell(const Frame<S>& frame, const Patch& patch, const TileColours& colours, int x, int y) {
  if (patch.mosaic.tiles() > 0) {
    paint_mosaic_cell(frame, patch.area, patch.mosaic, colours, x, y);
    return;
  }
  const Rect cell{x, y, x + 1 < patch.area.right() ? 2 : 1, y + 1 < patch.area.bottom() ? 2 : 1};
  for (int i = 0; i < 3; ++i) {
    const Component& component = frame.format.components[i];
    const Rect own = samples_of(cell, component);
    for (int row = own.y; row < own.bottom(); ++row) {
      for (int column = own.x; column < own.right(); ++column) {
        frame.store(component, column, row, patch.ground[i] << frame.format.unused_low_bits);
      }
    }
  }
}

}  // namespace gsttorch
