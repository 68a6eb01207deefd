// The arithmetic of pixelation and blur. Both replace an area with the mean colours of a few tiles, so no detail finer
// than a tile can be recovered. The arithmetic is in integers, so every device gives the same bytes.
#pragma once

#include <array>
#include <cstdint>

#include "engine/core/frame.hpp"

namespace gsttorch {

using Samples = std::array<int, 3>;

inline constexpr int kMaxMosaicTilesAlong = 8;   // Along the area's longer side.
inline constexpr int kMaxMosaicTilesAcross = 4;  // Along its shorter side.
inline constexpr int kMaxMosaicTiles = kMaxMosaicTilesAlong * kMaxMosaicTilesAcross;

// The grid of tiles over an area. A tile must be at least four pixels long, unless it is the only one on its axis.
struct Mosaic {
  int columns = 0;
  int rows = 0;
  bool smooth = false;  // Interpolates between the tiles, which gives a blur.

  GSTTORCH_PORTABLE int tiles() const { return columns * rows; }
};

using TileColours = std::array<Samples, kMaxMosaicTiles>;  // Row by row.

// Tiles begin on even pixels, so that each owns its chroma samples.
GSTTORCH_PORTABLE inline int tile_start(int index, int tiles, int length) {
  return index == tiles ? length : ((index * length + tiles - 1) / tiles + 1) & ~1;
}

GSTTORCH_PORTABLE inline Rect tile_area(const Rect& area, const Mosaic& mosaic, int tile) {
  const int column = tile % mosaic.columns;
  const int row = tile / mosaic.columns;
  const int left = tile_start(column, mosaic.columns, area.width);
  const int top = tile_start(row, mosaic.rows, area.height);
  return {area.x + left, area.y + top, tile_start(column + 1, mosaic.columns, area.width) - left,
          tile_start(row + 1, mosaic.rows, area.height) - top};
}

// Returns one component's samples in an area. The area's top left corner must be even.
GSTTORCH_PORTABLE inline Rect samples_of(const Rect& area, const Component& component) {
  return {area.x >> component.across.shift, area.y >> component.down.shift, component.across.samples(area.width),
          component.down.samples(area.height)};
}

// Returns the rounded mean. `sum` adds up the samples as stored, with their unused low bits.
GSTTORCH_PORTABLE inline int mean_of(std::uint64_t sum, const Rect& samples, const PixelFormat& format) {
  const std::uint64_t count = static_cast<std::uint64_t>(samples.width) * static_cast<std::uint64_t>(samples.height);
  return static_cast<int>((sum + count / 2) / count) >> format.unused_low_bits;
}

// The three tiles along one axis that contribute to a sample, and their fixed-point weights, which add up to kWhole.
struct Blend {
  static constexpr int kWhole = 256;
  std::array<int, 3> tiles{};
  std::array<std::uint32_t, 3> weights{};
};

// `sample` counts from the area's edge, and `length` is the area's length in pixels.
GSTTORCH_PORTABLE inline Blend blend_at(int sample, Subsampling spacing, int length, int tiles, bool smooth) {
  constexpr int kWhole = Blend::kWhole;
  const int pixel = sample << spacing.shift;
  if (!smooth) {
    const int tile = (pixel & ~1) * tiles / length;
    return {{tile, tile, tile}, {0, kWhole, 0}};
  }
  // The filter is a quadratic B-spline, because linear interpolation shows creases.
  const int middle = (2 * pixel + (1 << spacing.shift)) * tiles * (kWhole / 2) / length;
  const int position = middle < tiles * kWhole ? middle : tiles * kWhole - 1;
  const int tile = position / kWhole;
  const int fraction = position % kWhole;
  const auto before = static_cast<std::uint32_t>((kWhole - fraction) * (kWhole - fraction) / (2 * kWhole));
  const auto after = static_cast<std::uint32_t>(fraction * fraction / (2 * kWhole));
  return {{tile > 0 ? tile - 1 : tile, tile, tile + 1 < tiles ? tile + 1 : tile},
          {before, kWhole - before - after, after}};
}

// The vertical pass: interpolates a component within one column of tiles. The result is scaled by kWhole.
GSTTORCH_PORTABLE inline std::uint32_t blend_down(const TileColours& colours, const Mosaic& mosaic, int component,
                                                  int column, const Blend& down) {
  std::uint32_t sum = 0;
  for (int i = 0; i < 3; ++i) {
    sum += down.weights[i] * static_cast<std::uint32_t>(colours[down.tiles[i] * mosaic.columns + column][component]);
  }
  return sum;
}

// The horizontal pass. `column(index)` returns blend_down(). A 16-bit sample times two weights just fits in 32 bits.
template <class Column>
GSTTORCH_PORTABLE int blend_across(const Column& column, const Blend& across) {
  constexpr std::uint32_t kScale = Blend::kWhole * Blend::kWhole;
  std::uint32_t sum = kScale / 2;
  for (int i = 0; i < 3; ++i) sum += across.weights[i] * column(across.tiles[i]);
  return static_cast<int>(sum / kScale);
}

// Paints the 2x2 pixels whose top left is (x, y), both even and inside the area.
template <Space S>
GSTTORCH_PORTABLE void paint_mosaic_cell(const Frame<S>& frame, const Rect& area, const Mosaic& mosaic,
                                         const TileColours& colours, int x, int y) {
  const Rect cell{x, y, x + 1 < area.right() ? 2 : 1, y + 1 < area.bottom() ? 2 : 1};
  for (int i = 0; i < 3; ++i) {
    const Component& component = frame.format.components[i];
    const Rect all = samples_of(area, component);
    const Rect own = samples_of(cell, component);
    for (int row = own.y; row < own.bottom(); ++row) {
      const Blend down = blend_at(row - all.y, component.down, area.height, mosaic.rows, mosaic.smooth);
      for (int column = own.x; column < own.right(); ++column) {
        const Blend across = blend_at(column - all.x, component.across, area.width, mosaic.columns, mosaic.smooth);
        const int value = blend_across([&](int index) { return blend_down(colours, mosaic, i, index, down); }, across);
        frame.store(component, column, row, value << frame.format.unused_low_bits);
      }
    }
  }
}

}  // namespace gsttorch
