#include "engine/render/drawing.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/render/lettering.hpp"

namespace gsttorch {
namespace {

struct Colours {
  Samples ground;
  Samples ink;
};

// Stepping round the hues by the golden ratio keeps neighbouring classes far apart.
Triple class_colour(const Detection& object) {
  unsigned key = 0;
  for (const char letter : object.label) key = (key * 31 + static_cast<unsigned char>(letter)) % 1000;
  const double index = object.class_id ? *object.class_id : static_cast<double>(key);
  const double hue = 6 * std::fmod(0.36 + std::abs(index) * std::numbers::phi, 1.0);
  const auto channel = [&](double phase) {
    const double k = std::fmod(phase + hue, 6.0);
    return static_cast<float>(245 * (1 - 0.85 * std::clamp(std::min(k, 4 - k), 0.0, 1.0)));
  };
  return {channel(5), channel(3), channel(1)};
}

// Paler than any class.
constexpr Triple kZoneColour{255, 240, 150};

Colours colours_for(const Triple& ground, const PixelFormat& format) {
  const auto samples = [&](const Triple& rgb) {
    const Triple exact = format.from_rgb(rgb);
    Samples out{};
    for (int i = 0; i < 3; ++i)
      out[i] = std::clamp(static_cast<int>(std::lround(exact[i])), 0, (1 << format.depth) - 1);
    return out;
  };
  const bool light = 0.299F * ground[0] + 0.587F * ground[1] + 0.114F * ground[2] > 128;
  return {samples(ground), samples(light ? Triple{0, 0, 0} : Triple{255, 255, 255})};
}

std::string two_decimals(float confidence) {
  const long hundredths = std::lround(clamped(confidence, 0, 1) * 100);
  return std::to_string(hundredths / 100) + (hundredths % 100 < 10 ? ".0" : ".") + std::to_string(hundredths % 100);
}

std::string totals_text(const ZoneState& state) {
  const ZoneTotals& totals = state.totals;
  const std::string inside = state.zone->is_line() ? "" : std::to_string(totals.occupancy()) + " inside, ";
  return inside + std::to_string(totals.in) + " in, " + std::to_string(totals.out) + " out";
}

int nearest_even(double place) {
  return 2 * static_cast<int>(std::lround(place / 2));
}

Rect grown_to_even(const Rect& rect) {
  const int left = rect.x & ~1;
  const int top = rect.y & ~1;
  return {left, top, ((rect.right() + 1) & ~1) - left, ((rect.bottom() + 1) & ~1) - top};
}

// Lays the drawing out upright, on a canvas with even sides, and stores each patch as the frame lies.
class Composer {
 public:
  Composer(Size frame, const View& view, const PixelFormat& format)
      : frame_(frame),
        shown_(grown_to_even(view.area)),
        orientation_(view.orientation),
        canvas_(orientation_.turn(shown_.size())),
        format_(format),
        line_(2 * std::max(1, (canvas_.width + canvas_.height + 700) / 1400)),
        letter_(std::max(12, (canvas_.width + canvas_.height) / 110)) {}

  void add_outline(const Detection& object) {
    const Rect box = on_grid(object);
    const Samples colour = colours_for(class_colour(object), format_).ground;
    const int across = std::min(line_, box.width);
    const int down = std::min(line_, box.height);
    add({{box.x, box.y, box.width, down}, colour});
    add({{box.x, box.bottom() - down, box.width, down}, colour});
    add({{box.x, box.y, across, box.height}, colour});
    add({{box.right() - across, box.y, across, box.height}, colour});
  }

  // The words are set apart, so that the cache holds a few of each and not every combination.
  void add_label(const Detection& object) {
    Words words;
    words.reserve(3);
    words.push_back(render_text(object.label, letter_));
    if (const auto id = object.track_id()) words.push_back(render_text('#' + std::to_string(*id), letter_));
    words.push_back(render_text(two_decimals(object.confidence), letter_));
    const Rect box = on_grid(object);
    const int height = words.front()->size.height;
    add_words(words, box.x, box.y >= height ? box.y - height : box.y, colours_for(class_colour(object), format_));
  }

  // A line has an arrow that points in.
  void add_outline(const Zone& zone) {
    const std::vector<Point> points = on_canvas(zone);
    for (std::size_t i = 0; i < (zone.is_line() ? 1 : points.size()); ++i) add_stroke(edge_of(points, i));
    if (!zone.is_line()) return;
    const Segment line = edge_of(points, 0);
    const double unit = letter_ / std::max(line.length(), 1.0);
    const Point step{unit * (line.to.x - line.from.x), unit * (line.to.y - line.from.y)};
    const Point middle = line.at(0.5);
    const auto at = [&](double along, double inward) {
      return Point{middle.x + along * step.x - inward * step.y, middle.y + along * step.y + inward * step.x};
    };
    for (const Point from : {middle, at(-0.6, 1.2), at(0.6, 1.2)}) add_stroke({from, at(0, 2)});
  }

  void add_totals(const ZoneState& state) {
    const Words words{render_text(state.zone->name + ':', letter_), render_text(totals_text(state), letter_)};
    const Point top =
        std::ranges::min(on_canvas(*state.zone), {}, [](Point point) { return std::pair(point.y, point.x); });
    const int y = std::max(0, nearest_even(top.y) - words.front()->size.height);
    add_words(words, nearest_even(top.x), y, colours_for(kZoneColour, format_));
  }

  Drawing finish() { return std::move(drawing_); }

 private:
  using Words = std::vector<std::shared_ptr<const TextBitmap>>;

  void add_words(const Words& words, int left, int y, const Colours& colours) {
    int width = 0;
    for (const auto& text : words) width += text->size.width;
    int x = std::max(0, std::min(left, canvas_.width - width)) & ~1;
    for (const auto& text : words) {
      add({{x, y, text->size.width, text->size.height}, colours.ground, colours.ink}, text.get());
      drawing_.missing_glyphs = drawing_.missing_glyphs || text->missing_glyphs;
      x += text->size.width;
    }
  }

  std::vector<Point> on_canvas(const Zone& zone) const {
    std::vector<Point> points = zone.points;
    for (Point& point : points) point = {point.x * canvas_.width, point.y * canvas_.height};
    return points;
  }

  // Patches are upright rectangles, so a slanted line is a staircase of them: one for each step of its shorter side.
  void add_stroke(const Segment& stroke) {
    const Samples colour = colours_for(kZoneColour, format_).ground;
    const auto pen_at = [&](double share) {
      const Point place = stroke.at(share);
      const auto edge = [&](double centre, int side) {
        return std::max(0, std::min(nearest_even(centre - line_ / 2.0), side - line_));
      };
      return std::pair(edge(place.x, canvas_.width), edge(place.y, canvas_.height));
    };
    const double shorter = std::min(std::abs(stroke.to.x - stroke.from.x), std::abs(stroke.to.y - stroke.from.y));
    const int steps = std::max(1, static_cast<int>(std::ceil(shorter / 2)));
    for (int step = 0; step < steps; ++step) {
      const auto [x0, y0] = pen_at(static_cast<double>(step) / steps);
      const auto [x1, y1] = pen_at(static_cast<double>(step + 1) / steps);
      add({{std::min(x0, x1), std::min(y0, y1), std::abs(x1 - x0) + line_, std::abs(y1 - y0) + line_}, colour});
    }
  }

  Rect on_grid(const Detection& object) const {
    const Rect box = intersection(grown_to_even(rounded(object, frame_)), shown_);
    return orientation_.to_upright({box.x - shown_.x, box.y - shown_.y, box.width, box.height}, shown_.size());
  }

  void add(Patch patch, const TextBitmap* text = nullptr) {
    const Rect upright = intersection(patch.area, {0, 0, canvas_.width, canvas_.height});
    const Rect area = orientation_.to_stored(upright, shown_.size());
    patch.area = intersection({shown_.x + area.x, shown_.y + area.y, area.width, area.height}, whole(frame_).area);
    if (patch.area.width == 0 || patch.area.height == 0) return;
    if (text != nullptr) add_bitmap(patch, *text, area.size());
    drawing_.patches.push_back(patch);
  }

  // `stored` is the size of the part of the text that is on the canvas.
  void add_bitmap(Patch& patch, const TextBitmap& text, Size stored) {
    std::vector<std::uint8_t>& masks = drawing_.masks;
    patch.mask_offset = static_cast<int>(masks.size());
    if (orientation_ == Orientation{}) {
      patch.mask_stride = text.size.width;
      masks.insert(masks.end(), text.coverage.begin(), text.coverage.end());
      return;
    }
    patch.mask_stride = stored.width;
    for (int y = 0; y < stored.height; ++y) {
      for (int x = 0; x < stored.width; ++x) {
        const Rect pixel = orientation_.to_upright({x, y, 1, 1}, stored);
        masks.push_back(text.coverage[pixel.y * text.size.width + pixel.x]);
      }
    }
  }

  Size frame_;
  Rect shown_;
  Orientation orientation_;
  Size canvas_;
  PixelFormat format_;
  int line_;
  int letter_;
  Drawing drawing_;
};

}  // namespace

Drawing draw_boxes(std::span<const Detection> objects, Size frame, const View& view, const PixelFormat& format,
                   std::span<const ZoneState> zones) {
  const auto at = [](int edge) { return static_cast<float>(edge); };
  std::vector<const Detection*> order;
  for (const Detection& object : objects) {
    // Another vendor's element, or a crop, can leave a box off the picture.
    const bool visible = object.box.left < at(view.area.right()) && object.box.right > at(view.area.x) &&
                         object.box.top < at(view.area.bottom()) && object.box.bottom > at(view.area.y);
    if (visible) order.push_back(&object);
  }
  std::ranges::stable_sort(order, {}, [](const Detection* object) { return clamped(object->confidence, 0, 1); });
  Composer composer(frame, view, format);
  for (const ZoneState& state : zones) composer.add_outline(*state.zone);
  for (const Detection* object : order) composer.add_outline(*object);
  for (const Detection* object : order) composer.add_label(*object);
  for (const ZoneState& state : zones) composer.add_totals(state);
  return composer.finish();
}

void paint_on_cpu(const HostFrame& frame, const Drawing& drawing) {
  const HostPointer<const std::uint8_t> masks(drawing.masks.data());
  for (const Patch& patch : drawing.patches) {
    for (int y = patch.area.y; y < patch.area.bottom(); y += 2) {
      for (int x = patch.area.x; x < patch.area.right(); x += 2) paint_cell(frame, patch, masks, x, y);
    }
  }
}

}  // namespace gsttorch
