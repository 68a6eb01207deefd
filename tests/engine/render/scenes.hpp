// Objects to draw, and the plain twin of the painting kernels.
#pragma once

#include <cmath>
#include <memory>
#include <random>
#include <vector>

#include "engine/render/bins.hpp"
#include "engine/render/overlay/composer.hpp"
#include "engine/render/redaction/outlines.hpp"
#include "engine/render/redaction/patches.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {

// `value(x, y)` takes a cell's centre, from -1 to 1 across the area.
template <class Value>
Mask mask_over(const Box& area, Size cells, const Value& value) {
  MaskGrid grid{cells};
  const auto centre = [](int cell, int count) {
    return static_cast<float>(2 * cell + 1 - count) / static_cast<float>(count);
  };
  for (int y = 0; y < cells.height; ++y) {
    for (int x = 0; x < cells.width; ++x) {
      grid.values.push_back(
          static_cast<std::int8_t>(clamped(value(centre(x, cells.width), centre(y, cells.height)), -127, 127)));
    }
  }
  return {std::make_shared<const MaskGrid>(std::move(grid)), area};
}

// The ellipse that fills four fifths of the area's width and height.
inline Mask oval_in(const Box& area, Size cells = {28, 28}) {
  return mask_over(area, cells, [](float x, float y) { return 300 * (0.8F - std::hypot(x, y)); });
}

// In turn a box with a text, a ragged mask, a skeleton and a rotated box. Some reach past the frame.
inline std::vector<Detection> sample_crowd(Size size, int count) {
  std::mt19937 random(count);
  const auto below = [&](int limit) { return static_cast<float>(random() % (limit * 10UL)) / 10; };
  std::vector<Detection> objects;
  objects.reserve(count);
  for (int i = 0; i < count; ++i) {
    const Position corner{below(size.width) - 2, below(size.height) - 2};
    const Box box{corner.x, corner.y, corner.x + 3 + below(99), corner.y + 3 + below(99)};
    Detection& object = objects.emplace_back(
        Detection{.id = i, .label = "thing", .class_id = i % 9, .confidence = below(1), .box = box});
    if (i % 4 == 0) object.attributes = {{"plate", "AB 123"}};
    if (i % 4 == 1) {
      const Size cells{1 + static_cast<int>(below(40)), 1 + static_cast<int>(below(40))};
      object.mask = mask_over(box.grown(3, 1), cells,
                              [&](float x, float y) { return 200 * (0.6F - std::hypot(x, y)) + below(60); });
    }
    for (int point = 0; i % 4 == 2 && point < 17; ++point) {
      object.keypoints.push_back({{box.left + below(60), box.top + below(60)}, 0.3F + below(1)});
    }
    if (i % 4 == 3) object.rotated = RotatedBox{corner, box.width(), box.height(), below(6)};
  }
  return objects;
}

inline Drawing overlay_of(const std::vector<Detection>& objects, Size size, const PixelFormat& format,
                          Orientation orientation = {}, const OverlayStyle& style = {}) {
  return OverlayComposer().compose({size, {whole(size).area, 1, orientation}, objects}, format, style);
}

// Each object's outline or, if it has none, its bare box.
inline HiddenAreas hidden_areas_of(const std::vector<Detection>& objects, Size size,
                                   const RedactionRules& rules = {.margin = 0.1F}) {
  HiddenAreas areas;
  for (const Detection& object : objects) {
    if (const std::optional<Outline> outline = outline_of(object, size, rules, areas.depths)) {
      areas.outlines.push_back(outline->contour);
    } else {
      areas.rects.push_back(rounded(object, size));
    }
  }
  return areas;
}

inline TileColours plain_averages(const HostFrame& frame, const Patch& patch) {
  TileColours colours{};
  for (int tile = 0; tile < patch.mosaic.tiles(); ++tile) {
    for (int i = 0; i < 3; ++i) {
      const Rect samples = samples_of(tile_area(patch.area, patch.mosaic, tile), frame.format.components[i]);
      std::uint64_t sum = 0;
      for (int at = 0; at < samples.width * samples.height; ++at) {
        sum += frame.load(frame.format.components[i], samples.x + at % samples.width, samples.y + at / samples.width);
      }
      colours[tile][i] = mean_of(sum, samples, frame.format);
    }
  }
  return colours;
}

// Calls `visit(index, x, y)` for each entry of each bin, and each cell of that bin.
template <class Visit>
void for_each_cell(const Bins& sorted, const Visit& visit) {
  constexpr int kCells = Bin::kSide / 2;
  for (const Bin& bin : sorted.bins) {
    for (int entry = bin.first; entry < bin.end; ++entry) {
      for (int cell = 0; cell < kCells * kCells; ++cell) {
        visit(sorted.entries[entry], bin.x + 2 * (cell % kCells), bin.y + 2 * (cell / kCells));
      }
    }
  }
}

inline void paint_as_the_kernels_do(const HostFrame& frame, const Drawing& drawing) {
  const std::vector<Patch>& patches = drawing.patches;
  const PaintData data = drawing.data();
  std::vector<TileColours> colours(patches.size());
  std::ranges::transform(patches, colours.begin(), [&](const Patch& patch) { return plain_averages(frame, patch); });
  for_each_cell(sort_into_bins(patches, frame.size), [&](int index, int x, int y) {
    if (patches[index].covers_cell(data.depths, x, y)) paint_cell(frame, patches[index], colours[index], x, y);
  });
  for_each_cell(sort_into_bins(drawing.figures, data, frame.size), [&](int index, int x, int y) {
    if (drawing.figures[index].area.contains(x, y)) paint_cell(frame, drawing.figures[index], data, x, y);
  });
}

}  // namespace gsttorch::test
