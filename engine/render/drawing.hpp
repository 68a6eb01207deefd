// Boxes, zones and labels as a list of patches, which either processor can paint.
#pragma once

#include <span>
#include <vector>

#include "cuda/portable/paint.hpp"
#include "engine/analytics/zones/report.hpp"
#include "engine/core/view.hpp"

namespace gsttorch {

struct Drawing {
  std::vector<Patch> patches;  // Bottom first, and all inside the frame.
  std::vector<std::uint8_t> masks;
  bool missing_glyphs = false;
};

// Lines and letters grow with the frame. Labels lie over boxes, and surer objects over less sure ones.
// Labels stay within the view, and read upright when it is shown. Zones lie under the objects, and their totals on top.
Drawing draw_boxes(std::span<const Detection> objects, Size frame, const View& view, const PixelFormat& format,
                   std::span<const ZoneState> zones = {});

void paint_on_cpu(const HostFrame& frame, const Drawing& drawing);

}  // namespace gsttorch
