#include "engine/core/view.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {

Size plane_extent(const PixelFormat& format, Size size, int plane) {
  Size extent;
  for (const Component& component : format.components) {
    if (component.plane != plane) continue;
    extent.width = std::max(extent.width, component.across.samples(size.width) * component.step);
    extent.height = component.down.samples(size.height);
  }
  return extent;
}

Rect intersection(const Rect& a, const Rect& b) {
  const int x = std::max(a.x, b.x);
  const int y = std::max(a.y, b.y);
  return {x, y, std::max(0, std::min(a.right(), b.right()) - x), std::max(0, std::min(a.bottom(), b.bottom()) - y)};
}

Letterbox fit(const View& view, Size input, Resize resize, float crop_share) {
  if (view.warp) {
    Letterbox letterbox = fit(whole(view.warp->size), input, resize, crop_share);
    letterbox.warp = input_to_frame(letterbox).then(view.warp->to_frame);
    letterbox.is_warped = true;
    letterbox.source = view.area;
    return letterbox;
  }
  const auto [width, height] = view.orientation.turn(view.area.size());
  double scale_x = static_cast<double>(input.width) / width;
  double scale_y = static_cast<double>(input.height) / height;
  Rect target{0, 0, input.width, input.height};
  if (resize != Resize::stretch) {
    const double aspect = view.orientation.transpose ? 1 / view.pixel_aspect : view.pixel_aspect;
    scale_y = std::min(scale_x / aspect, scale_y);
    scale_x = scale_y * aspect;
    // Each family's own rounding: Ultralytics rounds half to even, YOLOX rounds down.
    const bool centred = resize == Resize::letterbox;
    const auto whole_pixels = [&](double length) {
      return std::max(1, static_cast<int>(centred ? std::nearbyint(length) : length));
    };
    target = {0, 0, whole_pixels(width * scale_x), whole_pixels(height * scale_y)};
    if (centred) {
      target.x = (input.width - target.width) / 2;
      target.y = (input.height - target.height) / 2;
    }
  }
  return {view.area, target, static_cast<float>(scale_x), static_cast<float>(scale_y), view.orientation};
}

Homography input_to_frame(const Letterbox& letterbox) {
  if (letterbox.is_warped) return letterbox.warp;
  const auto [mirror_x, mirror_y, transpose] = letterbox.orientation;
  const Box source = box_around(letterbox.source);
  const Box target = box_around(letterbox.target);
  Homography unscaled = Homography::scaling(1, 1, -target.left, -target.top)
                            .then(Homography::scaling(1 / letterbox.scale_x, 1 / letterbox.scale_y));
  if (transpose) unscaled = unscaled.then({{0, 1, 0, 1, 0, 0, 0, 0, 1}});
  return unscaled.then(Homography::scaling(mirror_x ? -1 : 1, mirror_y ? -1 : 1, mirror_x ? source.right : source.left,
                                           mirror_y ? source.bottom : source.top));
}

std::optional<Box> to_frame(const Box& box, const Letterbox& letterbox) {
  if (letterbox.is_warped) {
    const Box shown = overlap_of(box, box_around(letterbox.target));
    const Box mapped = overlap_of(letterbox.warp(shown), box_around(letterbox.source));
    return shown.area() > 0 && mapped.area() > 0 ? std::optional(mapped) : std::nullopt;
  }
  using Interval = std::array<float, 2>;
  const auto& [source, target, scale_x, scale_y, orientation, is_warped, warp] = letterbox;
  const auto unscaled = [](Interval ends, int padding, float scale) {
    for (float& end : ends) end = (end - static_cast<float>(padding)) / scale;
    return ends;
  };
  const auto stored = [](Interval ends, bool mirrored, int start, int pixels) {
    const auto length = static_cast<float>(pixels);
    if (mirrored) ends = {length - ends[1], length - ends[0]};
    for (float& end : ends) end = static_cast<float>(start) + clamped(end, 0, length);
    return ends;
  };
  Interval across = unscaled({box.left, box.right}, target.x, scale_x);
  Interval down = unscaled({box.top, box.bottom}, target.y, scale_y);
  if (orientation.transpose) std::swap(across, down);
  const auto [left, right] = stored(across, orientation.mirror_x, source.x, source.width);
  const auto [top, bottom] = stored(down, orientation.mirror_y, source.y, source.height);
  if (right <= left || bottom <= top) return std::nullopt;
  return Box{left, top, right, bottom};
}

Rect rounded(const Detection& detection, Size frame) {
  const auto pixel = [](float value, int low, int high) {
    return static_cast<int>(clamped(std::round(value), static_cast<float>(low), static_cast<float>(high)));
  };
  const int left = pixel(detection.box.left, 0, frame.width - 1);
  const int top = pixel(detection.box.top, 0, frame.height - 1);
  return {left, top, pixel(detection.box.right, left + 1, frame.width) - left,
          pixel(detection.box.bottom, top + 1, frame.height) - top};
}

Size parse_input_size(std::string_view text) {
  const std::vector<std::string> sides = split(lower_case(text), 'x');
  const Size size{parse_natural(sides.front()).value_or(0), parse_natural(sides.back()).value_or(0)};
  if (sides.size() > 2 || std::min(size.width, size.height) < 1 ||
      std::max(size.width, size.height) > kLargestInputSide) {
    throw Error(Error::Kind::bad_setting,
                concat("input-size=", text, " is not a size. Give the width and then the height, each up to ",
                       kLargestInputSide, ", as in input-size=640x384."));
  }
  return size;
}

std::string to_string(Size size) {
  return concat(size.width, 'x', size.height);
}

}  // namespace gsttorch
