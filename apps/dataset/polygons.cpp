#include "apps/dataset/polygons.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "engine/core/mask.hpp"

namespace gsttorch::app {
namespace {

float distance_between(Position a, Position b) {
  return std::hypot(a.x - b.x, a.y - b.y);
}

Position along(Position from, Position to, float share) {
  return {std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)};
}

float distance_to_segment(Position point, Position from, Position to) {
  const float dx = to.x - from.x;
  const float dy = to.y - from.y;
  const float share = ((point.x - from.x) * dx + (point.y - from.y) * dy) / std::max(dx * dx + dy * dy, 1e-6F);
  return distance_between(point, along(from, to, clamped(share, 0, 1)));
}

// Walks round each part and each hole, with the inside on its right.
class BorderWalker {
 public:
  explicit BorderWalker(const std::vector<Rect>& pixels) {
    Box around = box_around(pixels.front());
    for (const Rect& strip : pixels) around = hull_of(around, box_around(strip));
    area_ = pixels_in(around.grown(1, 1));
    cells_.resize(static_cast<std::size_t>(area_.width) * area_.height);
    for (const Rect& strip : pixels) {
      for (int y = strip.y; y < strip.bottom(); ++y) std::fill_n(&at(strip.x, y), strip.width, Cell::inside);
    }
  }

  void for_each_border(const std::function<void(Polygon)>& take) {
    for (int y = area_.y + 1; y < area_.bottom(); ++y) {
      for (int x = area_.x; x < area_.right(); ++x) {
        if (at(x, y) == Cell::inside && at(x, y - 1) == Cell::outside) take(walk_from(x, y));
      }
    }
  }

 private:
  enum class Cell : std::uint8_t { outside, inside, walked };  // The last is inside, and its upper edge is done.

  Cell& at(int x, int y) { return cells_[static_cast<std::size_t>(y - area_.y) * area_.width + (x - area_.x)]; }

  // It gives the middle of each pixel's edge, starting with this one's upper edge.
  Polygon walk_from(int x, int y) {
    Polygon border;
    for (int dx = 1, dy = 0; dx != 1 || at(x, y) != Cell::walked;) {
      if (dx == 1) at(x, y) = Cell::walked;
      border.push_back({static_cast<float>(2 * x + 1 + dy) / 2, static_cast<float>(2 * y + 1 - dx) / 2});
      if (at(x + dx + dy, y + dy - dx) != Cell::outside) {  // Left.
        x += dx + dy;
        y += dy - dx;
        dy = -std::exchange(dx, dy);
      } else if (at(x + dx, y + dy) != Cell::outside) {
        x += dx;
        y += dy;
      } else {  // Right.
        dy = std::exchange(dx, -dy);
      }
    }
    return border;
  }

  Rect area_;
  std::vector<Cell> cells_;
};

// Douglas and Peucker's method.
Polygon simplified(const Polygon& border) {
  constexpr float kTolerance = 0.5F;
  std::vector<bool> is_kept(border.size());
  is_kept.front() = true;
  for (std::vector<std::pair<std::size_t, std::size_t>> spans{{0, border.size()}}; !spans.empty();) {
    const auto [first, last] = spans.back();
    spans.pop_back();
    std::size_t farthest = first;
    float most = kTolerance;
    for (std::size_t i = first + 1; i < last; ++i) {
      const float distance = distance_to_segment(border[i], border[first], border[last % border.size()]);
      if (distance <= most) continue;
      most = distance;
      farthest = i;
    }
    if (farthest == first) continue;
    is_kept[farthest] = true;
    spans.insert(spans.end(), {{first, farthest}, {farthest, last}});
  }
  Polygon kept;
  for (std::size_t i = 0; i < border.size(); ++i) {
    if (is_kept[i]) kept.push_back(border[i]);
  }
  return kept.size() < 3 ? border : kept;
}

bool encloses(const Polygon& polygon, Position point) {
  bool is_inside = false;
  Position last = polygon.back();
  for (const Position next : polygon) {
    const bool spans_row = (last.y > point.y) != (next.y > point.y);
    if (spans_row && along(last, next, (point.y - last.y) / (next.y - last.y)).x > point.x) is_inside = !is_inside;
    last = next;
  }
  return is_inside;
}

// Goes over to `other` where the two are nearest, round it, and back the same way.
void add_detour(Polygon& polygon, const Polygon& other) {
  std::ptrdiff_t from = 0;
  std::ptrdiff_t to = 0;
  float nearest = std::numeric_limits<float>::max();
  for (std::ptrdiff_t i = 0; i < std::ssize(polygon); ++i) {
    for (std::ptrdiff_t j = 0; j < std::ssize(other); ++j) {
      const float distance = distance_between(polygon[i], other[j]);
      if (distance >= nearest) continue;
      nearest = distance;
      from = i;
      to = j;
    }
  }
  Polygon detour{polygon[from]};
  detour.insert(detour.end(), other.begin() + to, other.end());
  detour.insert(detour.end(), other.begin(), other.begin() + to + 1);
  polygon.insert(polygon.begin() + from, detour.begin(), detour.end());
}

// The share of the way at which a line first lies in the picture.
std::optional<float> entry_into(Size picture, Position from, Position to) {
  float first = 0;
  float last = 1;
  const auto clip = [&](float start, float end, int side) {
    const float step = std::abs(end - start) < 1e-6F ? 1e-6F : end - start;
    const float at_zero = -start / step;
    const float at_side = (static_cast<float>(side) - start) / step;
    first = std::max(first, std::min(at_zero, at_side));
    last = std::min(last, std::max(at_zero, at_side));
  };
  clip(from.x, to.x, picture.width);
  clip(from.y, to.y, picture.height);
  return first <= last ? std::optional(first) : std::nullopt;
}

}  // namespace

double signed_area(const Polygon& polygon) {
  double twice = 0;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const Position next = polygon[(i + 1) % polygon.size()];
    twice += static_cast<double>(polygon[i].x) * next.y - static_cast<double>(next.x) * polygon[i].y;
  }
  return twice / 2;
}

std::vector<Polygon> outlines_of(const std::vector<Rect>& pixels) {
  constexpr std::size_t kMostBorders = 32;
  constexpr double kSpeck = 2;  // In square pixels.
  if (pixels.empty()) return {};
  std::multimap<double, Polygon, std::greater<>> by_area;
  BorderWalker(pixels).for_each_border([&](Polygon border) {
    const double area = std::abs(signed_area(border));
    by_area.emplace(area, std::move(border));
    if (by_area.size() > kMostBorders) by_area.erase(std::prev(by_area.end()));
  });
  std::vector<const Polygon*> exact;
  std::vector<Polygon> parts;
  for (const auto& [area, border] : by_area) {
    if (area < kSpeck && !parts.empty()) break;
    if (signed_area(border) > 0) {
      exact.push_back(&border);
      parts.push_back(simplified(border));
      continue;
    }
    // A hole belongs to the smallest part around it.
    std::size_t owner = exact.size();
    while (owner > 1 && !encloses(*exact[owner - 1], border.front())) --owner;
    add_detour(parts.at(owner - 1), simplified(border));
  }
  return parts;
}

Polygon joined(const std::vector<Polygon>& parts) {
  Polygon whole = parts.empty() ? Polygon() : parts.front();
  for (std::size_t i = 1; i < parts.size(); ++i) add_detour(whole, parts[i]);
  return whole;
}

Polygon corners_within(const RotatedBox& box, Size picture) {
  const std::array<Position, 4> corners = box.corners();
  const Box whole = whole_box(picture);
  Polygon inside;
  inside.reserve(corners.size());
  for (std::size_t i = 0; i < corners.size(); ++i) {
    const Position corner = corners.at(i);
    std::optional<Position> nearest;
    for (const Position neighbour : {corners.at((i + 1) % 4), corners.at((i + 3) % 4)}) {
      const std::optional<float> share = entry_into(picture, corner, neighbour);
      if (!share) continue;
      const Position entry = along(corner, neighbour, *share);
      if (!nearest || distance_between(corner, entry) < distance_between(corner, *nearest)) nearest = entry;
    }
    const auto [x, y] = nearest.value_or(corner);
    inside.push_back({clamped(x, 0, whole.right), clamped(y, 0, whole.bottom)});
  }
  return inside;
}

}  // namespace gsttorch::app
