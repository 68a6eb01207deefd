// Which of a frame's objects are hidden, and by what shape.
#pragma once

#include <gst/gst.h>

#include <vector>

#include "apps/redact/detector_choice.hpp"
#include "engine/render/redaction/mask_planner.hpp"

namespace gsttorch::app {

struct HiddenObjects {
  ExaminedFrame::State state = ExaminedFrame::State::skipped;
  std::vector<Sighting> outlined;
  std::vector<Sighting> boxed;
};

// `margin` is the share of an object's size by which its outline is grown.
HiddenObjects read_hidden_objects(GstBuffer* buffer, const HiddenClasses& hidden, float margin);

}  // namespace gsttorch::app
