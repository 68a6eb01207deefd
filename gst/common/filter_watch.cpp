#include "gst/common/filter_watch.hpp"

#include <gst/video/gstvideoaggregator.h>

#include "gst/common/analysis_meta.hpp"
#include "gst/common/metadata.hpp"
#include "gst/common/owned.hpp"
#include "gst/common/upstream.hpp"

namespace gsttorch {
namespace {

bool has_property_of_type(gpointer object, const char* name, GType type) {
  const GParamSpec* spec = g_object_class_find_property(G_OBJECT_GET_CLASS(object), name);
  return spec != nullptr && spec->value_type == type;
}

// True only the first time.
bool claim_for_watch(gpointer object) {
  static const GQuark watched = g_quark_from_static_string("gst-torch-filter-watch");
  return g_object_replace_qdata(G_OBJECT(object), watched, nullptr, object, nullptr, nullptr) != FALSE;
}

std::optional<GstVideoInfo> video_on(GstPad* pad) {
  const CapsPtr caps(gst_pad_get_current_caps(pad));
  GstVideoInfo video;
  if (!caps || gst_video_info_from_caps(&video, caps.get()) == FALSE) return std::nullopt;
  return video;
}

GstBuffer* writable_buffer(GstPadProbeInfo* probe) {
  probe->data = writable(BufferPtr(GST_PAD_PROBE_INFO_BUFFER(probe))).release();
  return GST_PAD_PROBE_INFO_BUFFER(probe);
}

// Another vendor's objects then move with the picture as ours do.
void adopt_foreign_objects(GstPadProbeInfo* probe, Size frame) {
  if (auto imported = import_analysis(GST_PAD_PROBE_INFO_BUFFER(probe), frame)) {
    attach_analysis(writable_buffer(probe), std::move(imported), frame);
  }
}

GstPadProbeReturn before_scaler(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  const std::optional<GstVideoInfo> video = video_on(pad);
  const ObjectPtr<GstElement> scaler(gst_pad_get_parent_element(pad));
  if (!video || !scaler) return GST_PAD_PROBE_OK;
  adopt_foreign_objects(probe, {video->width, video->height});
  if (analyses_on(GST_PAD_PROBE_INFO_BUFFER(probe)).empty()) return GST_PAD_PROBE_OK;
  gboolean adds_borders = FALSE;
  g_object_get(scaler.get(), "add-borders", &adds_borders, nullptr);
  for (CarriedAnalysis* carried : analyses_on(writable_buffer(probe))) {
    carried->next_scaler_adds_borders = adds_borders != FALSE;
  }
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn before_compositor(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  const std::optional<GstVideoInfo> video = video_on(pad);
  if (!video) return GST_PAD_PROBE_OK;
  const Size frame{video->width, video->height};
  adopt_foreign_objects(probe, frame);
  if (analyses_on(GST_PAD_PROBE_INFO_BUFFER(probe)).empty()) {
    attach_analysis(writable_buffer(probe), std::make_shared<const FrameAnalysis>(), frame);
  }
  gdouble alpha = 1;
  if (has_property_of_type(pad, "alpha", G_TYPE_DOUBLE)) g_object_get(pad, "alpha", &alpha, nullptr);
  if (alpha < 1 || GST_VIDEO_INFO_HAS_ALPHA(&*video)) {
    for (CarriedAnalysis* carried : analyses_on(writable_buffer(probe))) carried->translucent = true;
  }
  return GST_PAD_PROBE_OK;
}

gboolean watch_compositor_input(GstElement* /*compositor*/, GstPad* pad, gpointer /*data*/) {
  if (GST_PAD_IS_SINK(pad) && claim_for_watch(pad)) {
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, before_compositor, nullptr, nullptr);
  }
  return TRUE;
}

bool scalers_tell_of_borders() {
  guint major = 0;
  guint minor = 0;
  guint micro = 0;
  guint nano = 0;
  gst_version(&major, &minor, &micro, &nano);
  return GST_CHECK_VERSION(1, 28, 0) && minor >= 28;
}

}  // namespace

void watch_scalers(GstPad* sink_pad) {
  if (scalers_tell_of_borders()) return;
  for (const ObjectPtr<GstElement>& element : elements_upstream(sink_pad)) {
    if (!has_property_of_type(element.get(), "add-borders", G_TYPE_BOOLEAN)) continue;
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(element.get(), "sink"));
    if (pad && claim_for_watch(pad.get())) {
      gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, before_scaler, nullptr, nullptr);
    }
  }
}

bool watch_compositors(GstPad* sink_pad) {
  bool found = false;
  for (const ObjectPtr<GstElement>& element : elements_upstream(sink_pad)) {
    if (!GST_IS_VIDEO_AGGREGATOR(element.get()) || !claim_for_watch(element.get())) continue;
    found = true;
    g_signal_connect(element.get(), "pad-added", G_CALLBACK(watch_compositor_input), nullptr);
    gst_element_foreach_sink_pad(element.get(), watch_compositor_input, nullptr);
  }
  return found;
}

}  // namespace gsttorch
