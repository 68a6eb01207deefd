#include "engine/core/view.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/resize_modes.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

// Only a sliver would be resized to more. The samplers' whole numbers hold positions up to this.
constexpr double kLongestTarget = 32768;

// The size that the picture is resized for, before the input is cut from its middle.
Size before_cropping(Size input, float crop_share) {
  // timm rounds down. The small addition lets a share such as 224 / 232 give back its divisor.
  const auto side = [&](int length) { return static_cast<int>(length / static_cast<double>(crop_share) + 1e-3); };
  return {side(input.width), side(input.height)};
}

// The smallest size of the picture's proportions that covers `filled`.
Size covering(double width, double height, Size filled) {
  // torchvision and Transformers round the longer side down. timm rounds to nearest for an input that is not square.
  const auto side = [&](double length, int least) {
    const double whole_pixels = filled.width == filled.height ? length : std::nearbyint(length);
    return std::max(least, static_cast<int>(std::min(whole_pixels, kLongestTarget)));
  };
  return {side(filled.height * width / height, filled.width), side(filled.width * height / width, filled.height)};
}

// Where a picture starts that is centred in the input.
int centred_start(int input, int picture, Resize resize) {
  const bool rounds_to_even = picture > input && resize != kCropFloor;
  return rounds_to_even ? static_cast<int>(std::nearbyint((input - picture) / 2.0)) : (input - picture) / 2;
}

}  // namespace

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
  const double aspect = view.orientation.transpose ? 1 / view.pixel_aspect : view.pixel_aspect;
  Size size = before_cropping(input, crop_share);
  if (is_crop(resize)) size = covering(width * aspect, height, size);
  double scale_x = static_cast<double>(size.width) / width;
  double scale_y = static_cast<double>(size.height) / height;
  if (resize == Resize::letterbox || resize == Resize::letterbox_top_left) {
    scale_y = std::min(scale_x / aspect, scale_y);
    scale_x = scale_y * aspect;
    // Each family's own rounding: Ultralytics rounds half to even, YOLOX rounds down.
    const auto whole_pixels = [&](double length) {
      return std::max(1, static_cast<int>(resize == Resize::letterbox ? std::nearbyint(length) : length));
    };
    size = {whole_pixels(width * scale_x), whole_pixels(height * scale_y)};
  }
  Rect target{0, 0, size.width, size.height};
  if (resize != Resize::letterbox_top_left) {
    target.x = centred_start(input.width, size.width, resize);
    target.y = centred_start(input.height, size.height, resize);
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

Box seen_area(const Letterbox& letterbox, Size input) {
  const Rect shown = intersection(letterbox.target, whole(input).area);
  if (shown == letterbox.target) return box_around(letterbox.source);
  return to_frame(box_around(shown), letterbox).value_or(Box());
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
