#include "engine/render/redaction/patches.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/view.hpp"

namespace gsttorch {
namespace {

constexpr int kSmallestTile = 8;

// Tiles are about square, and as large as the limits on their number make them.
Mosaic mosaic_for(Size area, bool smooth) {
  const auto [shorter, longer] = std::minmax(area.width, area.height);
  const double side =
      std::max({1.0 * kSmallestTile, 1.0 * longer / kMaxMosaicTilesAlong, 1.0 * shorter / kMaxMosaicTilesAcross});
  const auto tiles = [&](int length) { return std::max(1, static_cast<int>(length / side)); };
  return {tiles(area.width), tiles(area.height), smooth};
}

Samples black(const PixelFormat& format) {
  Samples samples{};
  std::ranges::transform(format.from_rgb({0, 0, 0}), samples.begin(),
                         [](float exact) { return static_cast<int>(std::lround(exact)); });
  return samples;
}

// A grey format names its one component three times.
int distinct_components(const PixelFormat& format) {
  const auto& [first, second, third] = format.components;
  return first.plane == second.plane && first.offset == second.offset ? 1 : 3;
}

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
// NOLINTEND(performance-unnecessary-value-param)

TileColours average_tiles(const HostFrame& frame, const Patch& patch) {
  TileColours colours{patch.ground};
  for (int tile = 0; tile < patch.mosaic.tiles(); ++tile) {
    for (int i = 0; i < distinct_components(frame.format); ++i) {
      const Component& component = frame.format.components[i];
      colours[tile][i] = average(frame, component, samples_of(tile_area(patch.area, patch.mosaic, tile), component));
    }
  }
  return colours;
}

// What paint_mosaic_cell() gives, with each blend worked out once.
void paint_component(const HostFrame& frame, const Rect& area, const Mosaic& mosaic, const TileColours& colours,
                     int index) {
  const Component& component = frame.format.components[index];
  const Rect samples = samples_of(area, component);
  std::vector<Blend> across(samples.width);
  for (int x = 0; x < samples.width; ++x) {
    across[x] = blend_at(x, component.across, area.width, mosaic.columns, mosaic.smooth);
  }
  std::vector<int> values(samples.width);
  std::array<std::uint32_t, kMaxMosaicTilesAlong> columns{};
  for (int y = 0; y < samples.height; ++y) {
    const Blend down = blend_at(y, component.down, area.height, mosaic.rows, mosaic.smooth);
    const auto above = columns;
    for (int i = 0; i < mosaic.columns; ++i) columns[i] = blend_down(colours, mosaic, index, i, down);
    if (columns != above) {
      std::ranges::transform(across, values.begin(), [&](const Blend& blend) {
        return blend_across([&](int column) { return columns[column]; }, blend);
      });
    }
    store_row(frame, component, samples.x, samples.y + y, values);
  }
}

}  // namespace

std::vector<Patch> redaction_patches(std::span<const Rect> areas, RedactionStyle style, Size frame,
                                     const PixelFormat& format) {
  std::vector<Patch> patches;
  for (const Rect& wanted : areas) {
    const Rect inside = intersection(wanted, whole(frame).area);
    if (inside.width == 0 || inside.height == 0) continue;
    Patch& patch = patches.emplace_back();
    patch.area = {inside.x & ~1, inside.y & ~1};
    patch.area.width = std::min((inside.right() + 1) & ~1, frame.width) - patch.area.x;
    patch.area.height = std::min((inside.bottom() + 1) & ~1, frame.height) - patch.area.y;
    patch.ground = black(format);
    if (style != RedactionStyle::fill) patch.mosaic = mosaic_for(patch.area.size(), style == RedactionStyle::blur);
  }
  // Or a far figure's small tiles would show the face of a near one.
  std::ranges::stable_sort(patches, {}, [](const Patch& patch) {
    return patch.area.width * patch.area.height / std::max(1, patch.mosaic.tiles());
  });
  return patches;
}

std::vector<Rect> outside(const Rect& view, Size frame) {
  std::vector<Rect> parts{{0, 0, frame.width, view.y},
                          {0, view.bottom(), frame.width, frame.height - view.bottom()},
                          {0, view.y, view.x, view.height},
                          {view.right(), view.y, frame.width - view.right(), view.height}};
  std::erase_if(parts, [](const Rect& part) { return part.width <= 0 || part.height <= 0; });
  return parts;
}

void redact_on_cpu(const HostFrame& frame, std::span<const Patch> patches) {
  std::vector<TileColours> colours(patches.size());
  std::ranges::transform(patches, colours.begin(), [&](const Patch& patch) { return average_tiles(frame, patch); });
  for (std::size_t i = 0; i < patches.size(); ++i) {
    // A plain patch is one tile, of its ground.
    const Mosaic mosaic = patches[i].mosaic.tiles() > 0 ? patches[i].mosaic : Mosaic{1, 1};
    for (int component = 0; component < distinct_components(frame.format); ++component) {
      paint_component(frame, patches[i].area, mosaic, colours[i], component);
    }
  }
}

}  // namespace gsttorch
