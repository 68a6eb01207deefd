// Gives what paint_cell() gives for every cell, with the work that neighbouring cells share done once.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <vector>

#include "engine/render/drawing.hpp"

namespace gsttorch {
namespace {

// The frames and components below are copies, which the compiler knows that no store to a pixel can change.
// NOLINTBEGIN(performance-unnecessary-value-param)
int average(const HostFrame frame, const Component component, const Rect samples) {
  std::uint64_t sum = 0;
  for (int y = samples.y; y < samples.bottom(); ++y) {
    for (int x = samples.x; x < samples.right(); ++x) sum += frame.load(component, x, y);
  }
  return mean_of(sum, samples, frame.format);
}

void store_row(const HostFrame frame, const Component component, int x, int y, std::span<const int> values) {
  for (const int value : values) frame.store(component, x++, y, value << frame.format.unused_low_bits);
}

void tint(const HostFrame frame, const Component component, const Rect samples, int colour, int alpha) {
  for (int y = samples.y; y < samples.bottom(); ++y) {
    for (int x = samples.x; x < samples.right(); ++x) {
      frame.store(component, x, y,
                  blended(frame.load(component, x, y), colour, 4 * alpha, frame.format.unused_low_bits));
    }
  }
}

void paint_figure(const HostFrame frame, const Figure figure, const PaintData data) {
  const Rect& area = figure.area;
  for (int y = area.y; y < area.bottom(); y += 2) {
    for (int x = area.x; x < area.right();) {
      const Plateau plateau = plateau_at(figure, data, x + 1, y + 1);
      if (plateau.reach <= 0) {
        paint_cell(frame, figure, data, x, y);
        x += 2;
        continue;
      }
      const Rect run{x, y, std::min((plateau.reach + 1) & ~1, area.right() - x), std::min(2, area.bottom() - y)};
      for (int i = 0; plateau.alpha > 0 && i < distinct_components(frame.format); ++i) {
        const Component& component = frame.format.components[i];
        tint(frame, component, samples_of(run, component), figure.colour[i], plateau.alpha);
      }
      x = run.right();
    }
  }
}
// NOLINTEND(performance-unnecessary-value-param)

TileColours tile_colours(const HostFrame& frame, const Patch& patch) {
  TileColours colours{patch.ground};
  for (int tile = 0; tile < patch.mosaic.tiles(); ++tile) {
    for (int i = 0; i < distinct_components(frame.format); ++i) {
      const Component& component = frame.format.components[i];
      colours[tile][i] = average(frame, component, samples_of(tile_area(patch.area, patch.mosaic, tile), component));
    }
  }
  return colours;
}

// The cells that a patch covers, as rectangles from the top down. Those of one row have the same height.
std::vector<Rect> covered_runs(const Patch& patch, const std::int16_t* depths) {
  const Rect& area = patch.area;
  if (!patch.has_contour) return {area};
  std::vector<Rect> runs;
  for (int y = area.y; y < area.bottom(); y += 2) {
    for (int x = area.x; x < area.right();) {
      const int depth = patch.depth_of_cell(depths, x, y);
      const int further = std::max(0, patch.contour.pixels_within(std::abs(depth))) & ~1;
      const Rect run{x, y, std::min(2 + further, area.right() - x), std::min(2, area.bottom() - y)};
      x = run.right();
      if (depth < 0) continue;
      if (!runs.empty() && runs.back().y == y && runs.back().right() == run.x) {
        runs.back().width += run.width;
      } else {
        runs.push_back(run);
      }
    }
  }
  return runs;
}

void paint_component(const HostFrame& frame, const Patch& patch, std::span<const Rect> runs, const TileColours& colours,
                     int index) {
  // A plain patch is one tile, of its ground.
  const Mosaic mosaic = patch.mosaic.tiles() > 0 ? patch.mosaic : Mosaic{1, 1};
  const Component& component = frame.format.components[index];
  const Rect all = samples_of(patch.area, component);
  std::vector<Blend> across(all.width);
  for (int x = 0; x < all.width; ++x) {
    across[x] = blend_at(x, component.across, patch.area.width, mosaic.columns, mosaic.smooth);
  }
  std::vector<int> values;
  for (const Rect& run : runs) {
    const Rect samples = samples_of(run, component);
    const std::span blends = std::span(across).subspan(samples.x - all.x, samples.width);
    values.assign(samples.width, 0);
    std::array<std::uint32_t, kMaxMosaicTilesAlong> columns{};
    for (int y = samples.y; y < samples.bottom(); ++y) {
      const Blend down = blend_at(y - all.y, component.down, patch.area.height, mosaic.rows, mosaic.smooth);
      const auto above = columns;
      for (int i = 0; i < mosaic.columns; ++i) columns[i] = blend_down(colours, mosaic, index, i, down);
      if (columns != above) {
        std::ranges::transform(blends, values.begin(), [&](const Blend& blend) {
          return blend_across([&](int column) { return columns[column]; }, blend);
        });
      }
      store_row(frame, component, samples.x, y, values);
    }
  }
}

}  // namespace

void paint_on_cpu(const HostFrame& frame, const Drawing& drawing) {
  const std::vector<Patch>& patches = drawing.patches;
  std::vector<TileColours> colours(patches.size());
  std::ranges::transform(patches, colours.begin(), [&](const Patch& patch) { return tile_colours(frame, patch); });
  for (std::size_t i = 0; i < patches.size(); ++i) {
    const std::vector<Rect> runs = covered_runs(patches[i], drawing.depths.data());
    for (int component = 0; component < distinct_components(frame.format); ++component) {
      paint_component(frame, patches[i], runs, colours[i], component);
    }
  }
  for (const Figure& figure : drawing.figures) paint_figure(frame, figure, drawing.data());
}

}  // namespace gsttorch
