// Sizes of planes, and where a frame lies in a model's input.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/core/detection.hpp"
#include "engine/core/letterbox.hpp"

namespace gsttorch {

enum class Resize : std::uint8_t {
  letterbox,
  letterbox_top_left,
  stretch,
  crop,  // The picture keeps its proportions and fills the input, and its middle is taken.
};

// How a model wants its pictures.
struct Preprocessing {
  Resize resize = Resize::letterbox;
  Normalisation normalisation;
  bool grey = false;  // It takes luma alone.
  Interpolation interpolation = Interpolation::bilinear;
  float crop_share = 1;  // With Resize::crop, the input's size over the size that the picture is first made to fill.
};

// As metadata spells them.
inline constexpr std::array kInterpolationNames{"bilinear", "bicubic", "gaussian", "bilinear-antialiased"};

// A crop that is turned, or seen in perspective.
struct Warp {
  Homography to_frame;  // From pixels of the upright crop.
  Size size;            // Of the upright crop, at about the frame's resolution.
};

// A region of a frame, and how it is meant to be displayed.
struct View {
  Rect area;
  double pixel_aspect = 1;  // A stored pixel's width over its height.
  Orientation orientation;
  // If it is set, the model sees this crop. `area` then holds the part of it that lies in the frame.
  std::optional<Warp> warp;
};

inline View whole(Size frame) {
  return {{0, 0, frame.width, frame.height}};
}

Rect intersection(const Rect& a, const Rect& b);

// The bytes in a row of a plane, and its rows. Zero for a plane that the format lacks.
Size plane_extent(const PixelFormat& format, Size size, int plane);

// The model sees the picture as a viewer would: upright, and in its true proportions unless it is stretched.
Letterbox fit(const View& view, Size input, Resize resize, float crop_share = 1);

// From pixels of the model's input to pixels of the frame.
Homography input_to_frame(const Letterbox& letterbox);

// Maps a box from the model's input back to the frame, and clips it. Nothing if it lies wholly in the padding.
std::optional<Box> to_frame(const Box& box, const Letterbox& letterbox);

// Whole pixels, at least one each way, inside the frame.
Rect rounded(const Detection& detection, Size frame);

inline constexpr int kLargestFrameSide = 16384;
inline constexpr int kLargestInputSide = 8192;

// "640x384" is width by height, and "640" a square. Throws Error.
Size parse_input_size(std::string_view text);
std::string to_string(Size size);

}  // namespace gsttorch
