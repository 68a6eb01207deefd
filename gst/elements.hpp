#pragma once

#include "gst/base/element.hpp"

namespace gsttorch {

extern const ElementKind kDetectElement;
extern const ElementKind kOverlayElement;
extern const ElementKind kPublishElement;
extern const ElementKind kTrackElement;
extern const ElementKind kZonesElement;

// These are no filters, so not ElementKinds.
bool register_av1_decoder(GstPlugin* plugin);
bool register_camera_source(GstPlugin* plugin);
bool register_file_source(GstPlugin* plugin);

}  // namespace gsttorch
