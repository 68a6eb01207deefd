// How a filter has moved the picture, from what it passes to a meta's transform function.
#pragma once

#include <gst/gst.h>

#include <optional>

#include "engine/core/frame_transform.hpp"

namespace gsttorch {

// Empty for a kind of transform that is not about geometry.
std::optional<FrameTransform> filter_transform(GQuark type, gpointer data, std::optional<bool> scaler_adds_borders);

}  // namespace gsttorch
