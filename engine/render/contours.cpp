#include "engine/render/contours.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "engine/core/view.hpp"

namespace gsttorch {
namespace {

constexpr float kFarthestPixel = 1e6F;

// One axis of a depth grid. Each of its cells is one of the mask's, or a few if those are very fine.
class GridAxis {
 public:
  // The mask has `cells` from `start` to `end`. The grid must reach from `from` to `to`.
  GridAxis(float start, float end, int cells, float from, float to) : mask_cells_(cells) {
    constexpr float kMaxCells = 256;
    const float mask_cell = (end - start) / static_cast<float>(cells);
    stride_ = std::ceil(std::max(1.0F, (to - from) / kMaxCells) / mask_cell);
    side_ = mask_cell * stride_;
    first_ = std::floor((from - start) / side_) - 1;
    count_ = static_cast<int>(std::ceil((to - start) / side_) + 1 - first_);
    first_centre_ = start + (first_ + 0.5F) * side_;
  }

  int count() const { return count_; }
  float side() const { return side_; }
  float centre(int cell) const { return first_centre_ + static_cast<float>(cell) * side_; }

  // The first and last of the mask's cells in a cell. There are none in a cell that has no effect between two edges.
  std::vector<std::pair<int, int>> sources(float low, float high) const {
    const auto within = [&](float index) {
      return static_cast<int>(clamped(index, 0, static_cast<float>(mask_cells_ - 1)));
    };
    std::vector<std::pair<int, int>> ranges(count_, {0, -1});
    for (int cell = 0; cell < count_; ++cell) {
      const float start = (first_ + static_cast<float>(cell)) * stride_;
      if (centre(cell) > low - side_ && centre(cell) < high + side_) {
        ranges[cell] = {within(start), within(start + stride_ - 1)};
      }
    }
    return ranges;
  }

  DepthGrid::Axis fixed() const {
    return {count_, in_subpixels(first_centre_),
            static_cast<int>(std::lround(std::ldexp(1 / (double{side_} * kSubpixels), DepthGrid::kStepBits)))};
  }

 private:
  int mask_cells_;
  float stride_ = 1;
  float side_ = 1;
  float first_ = 0;
  int count_ = 0;
  float first_centre_ = 0;
};

// The values of the grid's cells. Its outermost cells lie outside the box, so they are negative.
std::vector<std::int8_t> pooled_values(const MaskGrid& grid, const Box& box, const GridAxis& across,
                                       const GridAxis& down) {
  const std::vector<std::pair<int, int>> columns = across.sources(box.left, box.right);
  std::vector<std::int8_t> values(columns.size() * down.count(), -INT8_MAX);
  std::int8_t* line = values.data();
  for (const auto& [top, bottom] : down.sources(box.top, box.bottom)) {
    for (int row = top; row <= bottom; ++row) {
      const std::int8_t* source = grid.values.data() + std::ptrdiff_t{row} * grid.size.width;
      for (std::size_t i = 0; i < columns.size(); ++i) {
        for (int x = columns[i].first; x <= columns[i].second; ++x) line[i] = std::max(line[i], source[x]);
      }
    }
    line += columns.size();
  }
  return values;
}

// For a cell beside the outline, its distance is its value over the slope. The others are left far away.
std::vector<float> distances_at_outline(const std::vector<std::int8_t>& values, const GridAxis& across,
                                        const GridAxis& down) {
  const auto crosses = [](int a, int b) { return (a > 0) != (b > 0); };
  const auto rise = [&](int before, int here, int after) {
    const int steepest = std::max(crosses(here, before) ? std::abs(here - before) : 0,
                                  crosses(here, after) ? std::abs(here - after) : 0);
    return steepest > 0 ? static_cast<float>(steepest) : static_cast<float>(after - before) / 2;
  };
  const int width = across.count();
  std::vector<float> distances(values.size(), kFarthestPixel);
  for (int y = 0; y < down.count(); ++y) {
    const int up = y > 0 ? width : 0;
    const int below = y + 1 < down.count() ? width : 0;
    for (int x = 0, at = y * width; x < width; ++x, ++at) {
      const std::int8_t here = values[at];
      const std::int8_t left = values[x > 0 ? at - 1 : at];
      const std::int8_t right = values[x + 1 < width ? at + 1 : at];
      if (!crosses(here, left) && !crosses(here, right) && !crosses(here, values[at - up]) &&
          !crosses(here, values[at + below])) {
        continue;
      }
      const float slope_x = rise(left, here, right) / across.side();
      const float slope_y = rise(values[at - up], here, values[at + below]) / down.side();
      distances[at] = static_cast<float>(std::abs(here)) / std::sqrt(slope_x * slope_x + slope_y * slope_y);
    }
  }
  return distances;
}

// One pass of a chamfer distance transform, from the first cell to the last.
void spread_distances(std::vector<float>& distances, const GridAxis& across, const GridAxis& down) {
  const int width = across.count();
  const float side_x = across.side();
  const float side_y = down.side();
  const float diagonal = std::hypot(side_x, side_y);
  for (int y = 0; y < down.count(); ++y) {
    float* row = distances.data() + std::ptrdiff_t{y} * width;
    if (y > 0) {
      const float* above = row - width;
      for (int x = 0; x < width; ++x) row[x] = std::min(row[x], above[x] + side_y);
      for (int x = 1; x < width; ++x) row[x] = std::min(row[x], above[x - 1] + diagonal);
      for (int x = 1; x < width; ++x) row[x - 1] = std::min(row[x - 1], above[x] + diagonal);
    }
    for (int x = 1; x < width; ++x) row[x] = std::min(row[x], row[x - 1] + side_x);
  }
}

bool is_usable(const Mask& mask) {
  constexpr float kLeastSide = 0.01F;
  const Box& area = mask.area;
  const float farthest = std::max({-area.left, -area.top, area.right, area.bottom});
  return is_finite(area) && farthest < kFarthestPixel / 8 && std::min(area.width(), area.height()) > kLeastSide;
}

}  // namespace

int in_subpixels(float pixels) {
  return static_cast<int>(std::lround(clamped(pixels, -kFarthestPixel, kFarthestPixel) * kSubpixels));
}

bool is_finite(const Box& box) {
  return std::isfinite(box.left + box.top + box.right + box.bottom);
}

bool is_finite(const RotatedBox& box) {
  return std::isfinite(box.centre.x + box.centre.y + box.width + box.height + box.angle);
}

RoundedRect rounded_rect(const Box& box, float radius) {
  return rounded_rect({{(box.left + box.right) / 2, (box.top + box.bottom) / 2}, box.width(), box.height()}, radius);
}

RoundedRect rounded_rect(const RotatedBox& box, float radius) {
  const auto fixed = [](float unit) { return static_cast<int>(std::lround(std::ldexp(unit, RoundedRect::kAxisBits))); };
  const int half_width = in_subpixels(std::abs(box.width) / 2);
  const int half_height = in_subpixels(std::abs(box.height) / 2);
  return {in_subpixels(box.centre.x),
          in_subpixels(box.centre.y),
          half_width,
          half_height,
          std::min({in_subpixels(radius), half_width, half_height}),
          fixed(std::cos(box.angle)),
          fixed(std::sin(box.angle))};
}

RoundedRect capsule(Position from, Position to, float radius) {
  const float dx = to.x - from.x;
  const float dy = to.y - from.y;
  return rounded_rect(
      {{from.x + dx / 2, from.y + dy / 2}, std::hypot(dx, dy) + 2 * radius, 2 * radius, std::atan2(dy, dx)}, radius);
}

Rect cells_under(const RoundedRect& rect, const Rect& limit) {
  const std::int64_t core_width = rect.half_width - rect.radius;
  const std::int64_t core_height = rect.half_height - rect.radius;
  const auto span = [&](int centre, int along, int across) {
    constexpr int kCellBits = 5;
    static_assert(1 << kCellBits == 2 * kSubpixels);
    const int reach = rect.radius + static_cast<int>((core_width * std::abs(along) + core_height * std::abs(across)) >>
                                                     RoundedRect::kAxisBits);
    return std::pair(2 * ((centre - reach) >> kCellBits), 2 * (((centre + reach - 1) >> kCellBits) + 1));
  };
  const auto [left, right] = span(rect.x, rect.cosine, rect.sine);
  const auto [top, bottom] = span(rect.y, rect.sine, rect.cosine);
  return intersection({left, top, right - left, bottom - top}, limit);
}

float cell_size(const Mask& mask) {
  return std::max(mask.area.width() / static_cast<float>(mask.grid->size.width),
                  mask.area.height() / static_cast<float>(mask.grid->size.height));
}

std::optional<Contour> mask_contour(const Mask& mask, const Box& box, float margin, std::vector<std::int16_t>& depths) {
  if (!is_usable(mask) || !is_finite(box) || box.width() <= 0 || box.height() <= 0) return std::nullopt;
  const Box reach = box.grown(margin, margin);
  const GridAxis across(mask.area.left, mask.area.right, mask.grid->size.width, reach.left, reach.right);
  const GridAxis down(mask.area.top, mask.area.bottom, mask.grid->size.height, reach.top, reach.bottom);
  const std::vector<std::int8_t> values = pooled_values(*mask.grid, box, across, down);
  if (std::ranges::max(values) <= 0) return std::nullopt;

  std::vector<float> distances = distances_at_outline(values, across, down);
  for (int pass = 0; pass < 2; ++pass) {
    spread_distances(distances, across, down);
    std::ranges::reverse(distances);
  }
  const std::size_t offset = depths.size();
  depths.resize(offset + values.size());
  std::ranges::transform(values, distances, depths.begin() + static_cast<std::ptrdiff_t>(offset),
                         [&](std::int8_t value, float distance) {
                           constexpr float kDeepest = 1023;
                           const float depth = margin + (value > 0 ? distance : -distance);
                           return static_cast<std::int16_t>(std::clamp(depth, -kDeepest, kDeepest) * kSubpixels);
                         });
  return Contour{rounded_rect(reach, margin), {static_cast<int>(offset), across.fixed(), down.fixed()}};
}

}  // namespace gsttorch
