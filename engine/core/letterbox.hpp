// How a region of a frame becomes a model's input.
#pragma once

#include <cstdint>

#include "engine/core/frame.hpp"
#include "engine/core/homography.hpp"
#include "engine/core/orientation.hpp"

namespace gsttorch {

// Where a rectangle of a frame lands in the model's input. The rest of the input is padding.
struct Letterbox {
  Rect source;
  Rect target;  // It reaches past the input if the picture's edges are cropped.
  // Input pixels per frame pixel, before the target was rounded to whole pixels. The models' authors map
  // boxes back with these, so we do too.
  float scale_x = 1;
  float scale_y = 1;
  Orientation orientation;
  // For an aligned crop, `warp` leads from pixels of the input to pixels of the frame. It takes the place of the scales
  // and the orientation, and only pixels within `source` are read.
  bool is_warped = false;
  Homography warp;

  // The target's size before it is turned upright.
  GSTTORCH_PORTABLE Size resized() const { return orientation.turn(target.size()); }
};

enum class Interpolation : std::uint8_t {
  bilinear,              // Without antialiasing, as in OpenCV.
  bicubic,               // With antialiasing, as in Pillow.
  gaussian,              // Bilinear after a Gaussian blur, as in scikit-image.
  bilinear_antialiased,  // As in Pillow and torchvision.
};

// The model sees (value - mean) / deviation, with all three and the padding on the 0..255 scale.
struct Normalisation {
  Triple mean{0, 0, 0};
  Triple deviation{255, 255, 255};
  float padding = 114;
  bool bgr = false;

  GSTTORCH_PORTABLE float gain(int channel) const { return 1.0F / deviation[channel]; }
  GSTTORCH_PORTABLE int rgb_index(int channel) const { return bgr ? 2 - channel : channel; }
  GSTTORCH_PORTABLE float operator()(int channel, float value) const { return (value - mean[channel]) * gain(channel); }
};

}  // namespace gsttorch
