#include "engine/render/overlay/composer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/render/contours.hpp"
#include "engine/render/overlay/canvas.hpp"
#include "engine/render/overlay/label.hpp"
#include "engine/render/overlay/skeleton.hpp"

namespace gsttorch {
namespace {

constexpr Triple kZoneColour{255, 240, 150};  // Paler than any class.

// In pixels. They grow more slowly than the picture, since a larger picture is shown larger or holds more objects.
struct PenSizes {
  PenSizes(Size picture, float size) {
    constexpr float kLeastLetter = 6;
    constexpr float kLargestLetter = 400;  // The widest word then stays within the size of a Cairo surface.
    constexpr int kLeastLegible = 9;
    const float side = std::sqrt(static_cast<float>(picture.width) * static_cast<float>(picture.height));
    const float exact = size * (7.5F + side / 115);
    letter = static_cast<int>(std::lround(std::clamp(exact, kLeastLetter, kLargestLetter)));
    small_letter = std::min(letter, std::max(kLeastLegible, (4 * letter + 2) / 5));
    line = std::max(1.0F, std::round(exact / 6.5F));
  }

  int letter = 0;
  int small_letter = 0;
  float line = 0;
};

struct DrawnObject {
  const Detection* object = nullptr;
  Triple colour{};
  Rect box;      // In stored pixels, on whole cells.
  Rect picture;  // Likewise. Only its label may leave this.
  std::optional<RotatedBox> rotated;
  float size = 0;  // The square root of its area.
};

int nearest_even(float place) {
  return 2 * static_cast<int>(std::lround(clamped(place, -kLargestFrameSide, kLargestFrameSide) / 2));
}

// A frame may also have borders, or a compositor's other inputs. An inset lies within another picture, so of two that
// hold as much of the box, the smaller counts.
Box picture_holding(const Box& box, const OverlayScene& scene) {
  Box best = whole_box(scene.frame);
  std::pair best_fit(box.area() / 2, 0.0F);
  for (const CoverageEntry& entry : scene.coverage) {
    const std::pair fit(box.intersection_area(entry.visible), -entry.visible.area());
    if (entry.kind == CoverageEntry::Kind::picture || fit <= best_fit) continue;
    best = entry.visible;
    best_fit = fit;
  }
  return best;
}

std::string totals_text(const ZoneState& state) {
  const ZoneTotals& totals = state.totals;
  const std::string inside = state.zone->is_line() ? "" : std::to_string(totals.occupancy()) + " inside, ";
  return inside + std::to_string(totals.in) + " in, " + std::to_string(totals.out) + " out";
}

// Draws one frame, layer by layer.
class Sketch {
 public:
  Sketch(const OverlayScene& scene, const PixelFormat& format, const OverlayStyle& style)
      : style_(style), canvas_(scene.frame, scene.view, format), pens_(canvas_.upright_size(), style.size) {
    std::unordered_map<int, const Detection*> by_id;
    if (std::ranges::any_of(scene.objects, [](const Detection& object) { return object.parent.has_value(); })) {
      for (const Detection& object : scene.objects) by_id.emplace(object.id, &object);
    }
    for (const Detection& object : scene.objects) {
      // Another vendor's element, or a crop, can leave a box off the picture.
      if (!is_finite(object.box)) continue;
      const Rect picture = canvas_.cells_within(picture_holding(object.box, scene));
      const Box shown = overlap_of(overlap_of(object.box, box_around(scene.view.area)), box_around(picture));
      if (shown.area() <= 0) continue;
      const auto parent = object.parent ? by_id.find(*object.parent) : by_id.end();
      const Triple colour = style.palette.colour_of(object, parent != by_id.end() ? parent->second : nullptr);
      // In a grey picture only a pale line with a dark casing shows on every background.
      objects_.push_back({&object, canvas_.is_grey() ? mixed(colour, kWhite, 0.7F) : colour, canvas_.snapped(shown),
                          picture, object.rotated && is_finite(*object.rotated) ? object.rotated : std::nullopt,
                          std::sqrt(shown.area())});
    }
    // Small objects lie over large ones, and so children over their parents.
    std::ranges::stable_sort(objects_, {}, [](const DrawnObject& drawn) { return -drawn.size; });
  }

  Size picture() const { return canvas_.upright_size(); }
  int letter() const { return pens_.letter; }
  Drawing finish() { return canvas_.finish(); }

  void add_masks() {
    for (const DrawnObject& drawn : objects_) {
      const Detection& object = *drawn.object;
      canvas_.clip_to(drawn.picture);
      if (object.mask)
        canvas_.add_mask(*object.mask, object.box, {drawn.colour, 0.36F, std::max(1.5F, 0.8F * line_for(drawn))});
    }
  }

  void add_boxes() {
    for (const DrawnObject& drawn : objects_) {
      // A box steps back where a mask or a skeleton shows the object.
      const Detection& object = *drawn.object;
      const bool is_faint =
          (object.mask && style_.parts.masks) || (object.keypoints.size() > 5 && style_.parts.keypoints);
      const float line = is_faint ? std::ceil(line_for(drawn) / 2) : line_for(drawn);
      const auto outline = [&](float outset) {
        if (!drawn.rotated) return rounded_rect(box_around(drawn.box).grown(outset, outset), 1.5F * line + outset);
        RotatedBox box = *drawn.rotated;
        box.width += line + 2 * outset;
        box.height += line + 2 * outset;
        return rounded_rect(box, line + outset);
      };
      canvas_.clip_to(drawn.picture);
      if (canvas_.is_grey()) canvas_.add(outline(1), {kNearBlack, 0, line + 2, 0.6F});
      canvas_.add(outline(0), {drawn.colour, 0, line, is_faint ? 0.85F : 1});
    }
  }

  void add_keypoints() {
    for (const DrawnObject& drawn : objects_) {
      const float line = std::clamp(style_.size * drawn.size / 36, 1.0F, 1.5F * pens_.line);
      canvas_.clip_to(drawn.picture);
      draw_keypoints(canvas_, drawn.object->keypoints, drawn.colour, line);
    }
  }

  // A trail follows an object's feet, or a rotated box's centre. It narrows with age.
  void add_trails(Trails& trails, double now) {
    for (const DrawnObject& drawn : objects_) {
      const std::optional<std::uint64_t> track = drawn.object->track_id();
      if (!track || drawn.object->parent) continue;
      const Box& box = drawn.object->box;
      const Position first = canvas_.to_upright(Position{box.left, box.top});
      const Position last = canvas_.to_upright(Position{box.right, box.bottom});
      const Position place{(first.x + last.x) / 2, drawn.rotated ? (first.y + last.y) / 2 : std::max(first.y, last.y)};
      const std::vector<Trails::Point> points = trails.extend(*track, place, drawn.size);
      canvas_.clip_to(drawn.picture);
      for (std::size_t i = 1; i < points.size(); ++i) {
        const auto age = static_cast<float>(now - points[i].time) / style_.trail_seconds;
        const float radius = std::lerp(0.75F * line_for(drawn), 0.3F, age);
        add_line(points[i - 1].place, points[i].place, radius, {drawn.colour});
      }
    }
  }

  // A line has an arrow that points in.
  void add_zone(const Zone& zone) {
    const std::vector<Position> points = upright_points(zone);
    canvas_.end_clip();
    std::vector<std::pair<Position, Position>> lines;
    lines.reserve(points.size());
    for (std::size_t i = 0; i < (zone.is_line() ? 1 : points.size()); ++i) {
      lines.emplace_back(points[i], points[(i + 1) % points.size()]);
    }
    if (zone.is_line()) {
      const Position way{points[1].x - points[0].x, points[1].y - points[0].y};
      const float unit = static_cast<float>(pens_.letter) / std::max(std::hypot(way.x, way.y), 1.0F);
      const auto at = [&](float along, float inward) {
        return Position{points[0].x + way.x / 2 + unit * (along * way.x - inward * way.y),
                        points[0].y + way.y / 2 + unit * (along * way.y + inward * way.x)};
      };
      for (const Position from : {at(0, 0), at(-0.5F, 1.3F), at(0.5F, 1.3F)}) lines.emplace_back(from, at(0, 2));
    }
    const float radius = std::max(1.0F, pens_.line / 2);
    for (const auto& [from, to] : lines) add_line(from, to, radius + 1, {kNearBlack, 0.3F});
    for (const auto& [from, to] : lines) add_line(from, to, radius, {kZoneColour});
  }

  void add_totals(const ZoneState& state, LabelLayout& layout) {
    const Position top =
        std::ranges::min(upright_points(*state.zone), {}, [](Position point) { return std::pair(point.y, point.x); });
    const Label label(std::array<LabelWord, 2>{{{state.zone->name}, {totals_text(state), true}}}, pens_.letter);
    const auto [width, height] = label.size();
    const Rect area = layout.pin({nearest_even(top.x), nearest_even(top.y - pens_.line) - height, width, height});
    label.draw(canvas_, area.x, area.y, kZoneColour);
  }

  void add_caption(const Attribute& attribute, LabelLayout& layout) {
    std::vector<LabelWord> words{{attribute.name}, {attribute_text(attribute), true}};
    if (words.back().text.empty()) return;
    if (attribute.name.empty()) words.erase(words.begin());
    const Label label(words, pens_.letter);
    const Rect area = layout.pin({pens_.letter / 2, pens_.letter / 2, label.size().width, label.size().height});
    label.draw(canvas_, area.x, area.y, kWhite);
  }

  void add_labels(LabelLayout& layout) {
    std::vector<LabelRequest> requests(objects_.size());
    std::ranges::transform(objects_, requests.begin(), [&](const DrawnObject& drawn) { return request_for(drawn); });
    // Only the labels that have a chance of being shown are set.
    std::vector<std::array<std::optional<Label>, 3>> labels(objects_.size());
    const auto label_of = [&](std::size_t index, LabelDetail detail) -> const Label& {
      std::optional<Label>& label = labels[index].at(static_cast<std::size_t>(detail));
      if (label) return *label;
      const Detection& object = *objects_[index].object;
      std::vector<LabelWord> words = style_.label.words_for(object, detail, style_.parts.attributes);
      if (!style_.parts.labels) std::erase_if(words, [](const LabelWord& word) { return !word.is_attribute; });
      return label.emplace(words, detail == LabelDetail::full ? pens_.letter : pens_.small_letter);
    };
    const auto measure = [&](std::size_t index, LabelDetail detail) { return label_of(index, detail).size(); };
    const std::vector<PlacedLabel> placed = layout.place(requests, measure);
    canvas_.end_clip();
    for (const auto& [index, detail, area] : placed) add_pointer(area, requests[index], objects_[index].colour);
    for (const auto& [index, detail, area] : placed) {
      label_of(index, detail).draw(canvas_, area.x, area.y, objects_[index].colour);
    }
  }

 private:
  // A small object gets a thin line, which leaves it visible.
  float line_for(const DrawnObject& drawn) const {
    return std::clamp(std::round(style_.size * drawn.size / 14), std::max(1.0F, std::floor(pens_.line / 2)),
                      pens_.line);
  }

  void add_line(Position upright_from, Position upright_to, float radius, const Brush& brush) {
    canvas_.add(capsule(canvas_.to_stored(upright_from), canvas_.to_stored(upright_to), radius), brush);
  }

  // A label that reaches past its box may touch others too. A tip on its plate shows which one it names.
  void add_pointer(const Rect& label, const LabelRequest& request, const Triple& colour) {
    const Rect& box = request.box;
    if (label.overlaps(box) || (label.x >= box.x && label.right() <= box.right())) return;
    const bool is_above = label.bottom() <= box.y;
    const int half = label.height / 2;
    Position base{static_cast<float>(label.x < box.x ? label.right() : label.x), static_cast<float>(label.y + half)};
    if (is_above || label.y >= box.bottom()) {
      int x = box.x + box.width / 2;
      if (request.tips) x = is_above ? request.tips->top_x : request.tips->bottom_x;
      base = {static_cast<float>(std::max(label.x + half, std::min(x, label.right() - half))),
              static_cast<float>(is_above ? label.bottom() : label.y)};
    }
    const float side = std::round(0.4F * static_cast<float>(label.height));
    canvas_.add(rounded_rect({canvas_.to_stored(base), side, side, std::numbers::pi_v<float> / 4}, side / 8), {colour});
  }

  std::vector<Position> upright_points(const Zone& zone) const {
    std::vector<Position> points(zone.points.size());
    std::ranges::transform(zone.points, points.begin(), [&](Point point) {
      return Position{static_cast<float>(point.x * picture().width), static_cast<float>(point.y * picture().height)};
    });
    return points;
  }

  // Where a rotated box is highest, or lowest. Corners of about one height share that, so the place never jumps.
  int tip_of(const RotatedBox& box, float downwards) const {
    std::array<Position, 4> corners = box.corners();
    for (Position& corner : corners) corner = canvas_.to_upright(corner);
    const float farthest = downwards * std::ranges::max(corners, {}, [&](Position at) { return downwards * at.y; }).y;
    float sum = 0;
    float weights = 0;
    for (const Position& corner : corners) {
      const float weight = std::exp((downwards * corner.y - farthest) / static_cast<float>(pens_.letter));
      sum += weight * corner.x;
      weights += weight;
    }
    return nearest_even(sum / weights);
  }

  LabelRequest request_for(const DrawnObject& drawn) const {
    const Detection& object = *drawn.object;
    const bool has_answer =
        std::ranges::any_of(object.attributes, [](const Attribute& each) { return !attribute_text(each).empty(); });
    LabelRequest request{.box = canvas_.to_upright(drawn.box),
                         .track = object.track_id(),
                         .priority = clamped(object.confidence, 0, 1) + (has_answer ? 1.0F : 0.0F)};
    const Rect& box = request.box;
    if (drawn.rotated) {
      const auto within = [&](int x) { return std::clamp(x, box.x, box.right()); };
      request.tips = {within(tip_of(*drawn.rotated, -1)), within(tip_of(*drawn.rotated, 1))};
    } else if (!style_.parts.boxes) {
      request.tips = {box.x + box.width / 2, box.x + box.width / 2};
    }
    return request;
  }

  const OverlayStyle& style_;
  Canvas canvas_;
  PenSizes pens_;
  std::vector<DrawnObject> objects_;
};

}  // namespace

Drawing OverlayComposer::compose(const OverlayScene& scene, const PixelFormat& format, const OverlayStyle& style,
                                 double elapsed) {
  constexpr float kLabelShare = 0.14F;  // Of the picture, at the default size.
  now_ += elapsed;
  const OverlayParts& parts = style.parts;
  Sketch sketch(scene, format, style);
  if (std::exchange(picture_, sketch.picture()) != picture_) trails_ = {};
  trails_.begin_frame(now_, style.trail_seconds);
  layout_.begin_frame(picture_, sketch.letter(), kLabelShare * std::clamp(style.size * style.size, 1.0F, 4.0F), now_);

  const std::span<const ZoneState> zones = parts.zones ? scene.zones : std::span<const ZoneState>();
  for (const ZoneState& state : zones) sketch.add_zone(*state.zone);
  if (parts.masks) sketch.add_masks();
  if (parts.trails && style.trail_seconds > 0) sketch.add_trails(trails_, now_);
  if (parts.boxes) sketch.add_boxes();
  if (parts.keypoints) sketch.add_keypoints();
  if (parts.attributes) {
    for (const Attribute& attribute : scene.attributes) sketch.add_caption(attribute, layout_);
  }
  for (const ZoneState& state : zones) sketch.add_totals(state, layout_);
  if ((parts.labels || parts.attributes) && !style.label.is_empty()) sketch.add_labels(layout_);
  return sketch.finish();
}

}  // namespace gsttorch
