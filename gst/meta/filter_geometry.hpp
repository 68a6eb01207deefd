// How a filter has moved the picture, from what it passes to a meta's transform function.
#pragma once

#include <gst/gst.h>

#include <optional>

#include "engine/core/placement.hpp"

namespace gsttorch {

struct FilterStep {
  Size input;
  PicturePlacement placement;
  bool misplaces_entries = false;  // GStreamer's standard metas have not moved with the picture.
};

// Nothing for a kind of transform that is not about geometry.
std::optional<FilterStep> filter_step(GQuark type, gpointer data, std::optional<bool> scaler_adds_borders);

}  // namespace gsttorch
