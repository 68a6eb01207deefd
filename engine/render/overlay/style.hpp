// What the user has chosen of the overlay's look.
#pragma once

#include <string_view>

#include "engine/render/overlay/label_format.hpp"
#include "engine/render/overlay/palette.hpp"

namespace gsttorch {

inline constexpr int kDefaultTrailMs = 1500;

struct OverlayParts {
  bool boxes = true;
  bool masks = true;
  bool keypoints = true;
  bool labels = true;
  bool attributes = true;
  bool trails = true;
  bool zones = true;
  bool operator==(const OverlayParts&) const = default;
};

// Reads the value of `draw`. An empty list means all parts. Throws Error.
OverlayParts parse_parts(std::string_view list);

struct OverlayStyle {
  float size = 1;  // Of lines and letters, relative to what suits the frame.
  Palette palette;
  LabelFormat label;
  float trail_seconds = kDefaultTrailMs / 1000.0F;
  OverlayParts parts;
};

}  // namespace gsttorch
