#pragma once

#include "gst/base/filter_element.hpp"

namespace gsttorch {

extern const ElementKind kCameraSourceElement;
extern const ElementKind kClassifyElement;
extern const ElementKind kDetectElement;
extern const ElementKind kFileSourceElement;
extern const ElementKind kOverlayElement;
extern const ElementKind kPublishElement;
extern const ElementKind kTrackElement;
extern const ElementKind kZonesElement;

// The decoder derives from GstVideoDecoder, so it has no ElementKind.
bool register_av1_decoder(GstPlugin* plugin);

}  // namespace gsttorch
