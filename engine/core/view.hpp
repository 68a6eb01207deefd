// Sizes of planes, and where a frame lies in a model's input.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cuda/portable/boxes.hpp"
#include "cuda/portable/sampling.hpp"
#include "engine/core/detection.hpp"

namespace gsttorch {

enum class Resize : std::uint8_t { letterbox, letterbox_top_left, stretch };

// How a model wants its pictures.
struct Preprocessing {
  Resize resize = Resize::letterbox;
  Normalisation normalisation;
  bool grey = false;  // It takes luma alone.
};

// The part of a frame that is shown, and how.
struct View {
  Rect area;
  double pixel_aspect = 1;  // A stored pixel's width over its height.
  Orientation orientation;
};

inline View whole(Size frame) {
  return {{0, 0, frame.width, frame.height}};
}

Rect intersection(const Rect& a, const Rect& b);

// The bytes in a row of a plane, and its rows. Zero for a plane that the format lacks.
Size plane_extent(const PixelFormat& format, Size size, int plane);

// The model sees the picture as a viewer would: upright, and in its true proportions unless it is stretched.
Letterbox fit(const View& view, Size input, Resize resize);

// Maps a box back to the frame and clips it to the picture. Nothing, if it lies wholly in the padding.
// The label is left empty.
std::optional<Detection> to_frame(const Candidate& box, const Letterbox& letterbox);

// Whole pixels, at least one each way, inside the frame.
Rect rounded(const Detection& detection, Size frame);

inline constexpr int kLargestFrameSide = 16384;
inline constexpr int kLargestInputSide = 8192;

// "640x384" is width by height, and "640" a square. Throws Error.
Size parse_input_size(std::string_view text);
std::string to_string(Size size);

}  // namespace gsttorch
