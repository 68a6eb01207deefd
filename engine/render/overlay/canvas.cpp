#include "engine/render/overlay/canvas.hpp"

#include <algorithm>
#include <cmath>

#include "engine/render/contours.hpp"

namespace gsttorch {
namespace {

Rect grown_to_even(const Rect& rect) {
  const int left = rect.x & ~1;
  const int top = rect.y & ~1;
  return {left, top, ((rect.right() + 1) & ~1) - left, ((rect.bottom() + 1) & ~1) - top};
}

}  // namespace

Triple mixed(const Triple& from, const Triple& to, float share) {
  return {std::lerp(from[0], to[0], share), std::lerp(from[1], to[1], share), std::lerp(from[2], to[2], share)};
}

Canvas::Canvas(Size frame, const View& view, const PixelFormat& format)
    : view_{grown_to_even(view.area), 1, view.orientation},
      limit_(intersection(view_.area, whole(frame).area)),
      clip_(limit_),
      format_(format) {}

Rect Canvas::snapped(const Box& stored) const {
  return intersection(grown_to_even(rounded({.box = stored}, {limit_.right(), limit_.bottom()})), view_.area);
}

Rect Canvas::cells_within(const Box& stored) const {
  const Rect pixels = rounded({.box = stored}, {limit_.right(), limit_.bottom()});
  const auto end = [](int edge, int last) { return edge == last ? edge : edge & ~1; };
  const int left = (pixels.x + 1) & ~1;
  const int top = (pixels.y + 1) & ~1;
  return intersection(
      {left, top, end(pixels.right(), limit_.right()) - left, end(pixels.bottom(), limit_.bottom()) - top}, limit_);
}

Rect Canvas::to_upright(const Rect& stored) const {
  const Rect& shown = view_.area;
  return view_.orientation.to_upright({stored.x - shown.x, stored.y - shown.y, stored.width, stored.height},
                                      shown.size());
}

Rect Canvas::to_stored(const Rect& upright) const {
  const Rect rect = view_.orientation.to_stored(upright, view_.area.size());
  return {view_.area.x + rect.x, view_.area.y + rect.y, rect.width, rect.height};
}

Position Canvas::to_upright(Position stored) const {
  const Box shown = box_around(view_.area);
  const float x = view_.orientation.mirror_x ? shown.right - stored.x : stored.x - shown.left;
  const float y = view_.orientation.mirror_y ? shown.bottom - stored.y : stored.y - shown.top;
  return view_.orientation.transpose ? Position{y, x} : Position{x, y};
}

Position Canvas::to_stored(Position upright) const {
  const Box shown = box_around(view_.area);
  const auto [x, y] = view_.orientation.transpose ? Position{upright.y, upright.x} : upright;
  return {view_.orientation.mirror_x ? shown.right - x : shown.left + x,
          view_.orientation.mirror_y ? shown.bottom - y : shown.top + y};
}

Samples Canvas::samples_for(const Triple& rgb) const {
  Samples samples{};
  std::ranges::transform(format_.from_rgb(rgb), samples.begin(), [&](float exact) {
    return std::clamp(static_cast<int>(std::lround(exact)), 0, (1 << format_.depth) - 1);
  });
  return samples;
}

void Canvas::add_figure(const Contour& contour, const Rect& area, const Brush& brush) {
  if (area.width <= 0 || area.height <= 0) return;
  const auto alpha = [](float opacity) { return static_cast<int>(opacity * kOpaque); };
  drawing_.figures.push_back(
      {area, samples_for(brush.colour), contour, in_subpixels(brush.edge_width), alpha(brush.edge), alpha(brush.fill)});
}

void Canvas::add(const RoundedRect& rect, const Brush& brush) {
  add_figure({rect}, cells_under(rect, clip_), brush);
}

void Canvas::add_mask(const Mask& mask, const Box& box, const Brush& brush) {
  if (const std::optional<Contour> contour =
          mask_contour(mask, overlap_of(box, box_around(limit_)), 0, drawing_.depths)) {
    add_figure(*contour, cells_under(contour->rect, clip_), brush);
  }
}

void Canvas::add_plate(const Rect& plate, const Rect& part, float radius, const Brush& brush) {
  add_figure({rounded_rect(box_around(to_stored(plate)), radius)}, intersection(to_stored(part), limit_), brush);
}

void Canvas::add_text(const std::shared_ptr<const TextBitmap>& text, int x, int y, const Triple& colour) {
  const Rect area = intersection(to_stored(Rect{x, y, text->size.width, text->size.height}), limit_);
  if (area.width <= 0 || area.height <= 0) return;
  std::vector<std::uint8_t>& letters = drawing_.letters;
  const auto [known, is_new] = letter_offsets_.try_emplace(text, static_cast<int>(letters.size()));
  if (is_new) letters.insert(letters.end(), text->coverage.begin(), text->coverage.end());
  const auto index_of = [&](int across, int down) {
    const Rect pixel = to_upright(Rect{area.x + across, area.y + down, 1, 1});
    return (pixel.y - y) * text->size.width + pixel.x - x;
  };
  const int first = index_of(0, 0);
  drawing_.figures.push_back({.area = area,
                              .colour = samples_for(colour),
                              .ink = {known->second + first, index_of(1, 0) - first, index_of(0, 1) - first}});
  drawing_.missing_glyphs = drawing_.missing_glyphs || text->missing_glyphs;
}

}  // namespace gsttorch
