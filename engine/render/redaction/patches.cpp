#include "engine/render/redaction/patches.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/core/view.hpp"
#include "engine/render/contours.hpp"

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

}  // namespace

Drawing redaction_drawing(HiddenAreas areas, RedactionStyle style, Size frame, const PixelFormat& format) {
  std::vector<Patch> patches;
  const auto add = [&](const Rect& wanted, const Contour* outline) {
    const Rect inside = intersection(wanted, whole(frame).area);
    if (inside.width == 0 || inside.height == 0) return;
    Patch& patch = patches.emplace_back();
    patch.area = {inside.x & ~1, inside.y & ~1};
    patch.area.width = std::min((inside.right() + 1) & ~1, frame.width) - patch.area.x;
    patch.area.height = std::min((inside.bottom() + 1) & ~1, frame.height) - patch.area.y;
    patch.ground = black(format);
    if (style != RedactionStyle::fill) patch.mosaic = mosaic_for(patch.area.size(), style == RedactionStyle::blur);
    patch.has_contour = outline != nullptr;
    if (outline != nullptr) patch.contour = *outline;
  };
  for (const Rect& rect : areas.rects) add(rect, nullptr);
  for (const Contour& outline : areas.outlines) add(cells_under(outline.rect, whole(frame).area), &outline);
  // Or a far figure's small tiles would show the face of a near one.
  std::ranges::stable_sort(patches, {}, [](const Patch& patch) {
    return patch.area.width * patch.area.height / std::max(1, patch.mosaic.tiles());
  });
  return {.patches = std::move(patches), .depths = std::move(areas.depths)};
}

std::vector<Rect> outside(const Rect& view, Size frame) {
  std::vector<Rect> parts{{0, 0, frame.width, view.y},
                          {0, view.bottom(), frame.width, frame.height - view.bottom()},
                          {0, view.y, view.x, view.height},
                          {view.right(), view.y, frame.width - view.right(), view.height}};
  std::erase_if(parts, [](const Rect& part) { return part.width <= 0 || part.height <= 0; });
  return parts;
}

}  // namespace gsttorch
