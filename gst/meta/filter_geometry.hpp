// How a filter has moved the picture, from what it passes to a meta's transform function.
#pragma once

#include <gst/video/video.h>

#include <optional>

#include "engine/core/frame_transform.hpp"

namespace gsttorch {

// Empty for a kind of transform that is not about geometry.
std::optional<FrameTransform> filter_transform(GQuark type, gpointer data, std::optional<bool> scaler_adds_borders);

// A scaler falls back on this older transform, which ignores borders, for each meta that refuses its matrix. Empty if
// `type` is not a matrix.
std::optional<GstVideoMetaTransform> fallback_scaling(GQuark type, gpointer data);

}  // namespace gsttorch
