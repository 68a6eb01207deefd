#include "gst/base/log.hpp"
#include "gst/elements.hpp"

namespace {

// Touches no device: the plugin is scanned on machines with no driver.
gboolean plugin_init(GstPlugin* plugin) {
  using namespace gsttorch;
  forward_engine_log();
  for (const ElementKind* kind : {&kCameraSourceElement, &kClassifyElement, &kDetectElement, &kFileSourceElement,
                                  &kOverlayElement, &kPublishElement, &kTrackElement, &kZonesElement}) {
    if (!register_element(plugin, *kind)) return FALSE;
  }
#if GSTTORCH_AV1
  if (!register_av1_decoder(plugin)) return FALSE;
#endif
  return TRUE;
}

}  // namespace

#define PACKAGE "gst-torch"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, torch, "Video analytics with PyTorch models", plugin_init,
                  GSTTORCH_VERSION, "MIT/X11", PACKAGE, PACKAGE)
