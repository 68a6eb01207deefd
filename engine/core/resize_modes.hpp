#pragma once

#include <array>

#include "engine/core/view.hpp"

namespace gsttorch {

// Like Resize::crop, with the crop's corner rounded down as in Transformers. torchvision rounds half to even.
inline constexpr Resize kCropFloor{4};

// As metadata spells them.
inline constexpr std::array kResizeNames{"letterbox", "letterbox-top-left", "stretch", "crop", "crop-floor"};

inline constexpr float kSmallestCropShare = 0.25F;

inline bool is_crop(Resize resize) {
  return resize == Resize::crop || resize == kCropFloor;
}

// The part of the frame that an input of this size shows. It is less than the source if the edges are cropped.
Box seen_area(const Letterbox& letterbox, Size input);

}  // namespace gsttorch
