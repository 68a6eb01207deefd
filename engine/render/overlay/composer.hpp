// Decides what the overlay of each frame looks like.
#pragma once

#include <span>

#include "engine/analytics/zones/report.hpp"
#include "engine/core/frame_analysis.hpp"
#include "engine/core/view.hpp"
#include "engine/render/drawing.hpp"
#include "engine/render/overlay/label_layout.hpp"
#include "engine/render/overlay/style.hpp"
#include "engine/render/overlay/trails.hpp"

namespace gsttorch {

// What one frame has to show.
struct OverlayScene {
  Size frame;
  View view;  // The drawing stays within it, and its text reads upright when it is shown.
  std::span<const Detection> objects;
  std::span<const Attribute> attributes;  // Of the frame as a whole.
  std::span<const ZoneState> zones;
  std::span<const CoverageEntry> coverage;  // It tells where each model's picture lies in the frame.
};

// It remembers one stream's labels and trails. One thread at a time.
class OverlayComposer {
 public:
  // `elapsed` is the time since the frame before, in seconds.
  Drawing compose(const OverlayScene& scene, const PixelFormat& format, const OverlayStyle& style = {},
                  double elapsed = 0);

 private:
  double now_ = 0;
  Size picture_;
  LabelLayout layout_;
  Trails trails_;
};

}  // namespace gsttorch
