#pragma once

#include "engine/core/frame.hpp"

namespace gsttorch {

// What a format's sample values mean.
struct Colourimetry {
  enum class Model : std::uint8_t { rgb, yuv, grey };
  Model model = Model::rgb;
  double red_share = 0.299;  // Of luma: Kr and Kb.
  double blue_share = 0.114;
  std::array<int, 3> zero{0, 0, 0};        // For each component, the value of black or of no colour,
  std::array<int, 3> span{255, 255, 255};  // and the width of its nominal range.
};

// Fills in the format's matrices. Its unused_low_bits must be set.
void set_colourimetry(PixelFormat& format, const Colourimetry& colourimetry);

// Gives the luma of `to_rgb`'s result in every channel, as OpenCV makes a picture grey.
ColourMatrix to_grey(const ColourMatrix& to_rgb);

}  // namespace gsttorch
