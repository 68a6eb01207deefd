#include "gst/meta/filter_watch.hpp"

#include <gst/base/gstbasetransform.h>
#include <gst/video/gstvideoaggregator.h>

#include <string_view>
#include <utility>

#include "gst/base/owned.hpp"
#include "gst/base/upstream.hpp"
#include "gst/meta/analysis_meta.hpp"
#include "gst/meta/metadata.hpp"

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

bool scalers_tell_of_borders() {
  guint major = 0;
  guint minor = 0;
  guint micro = 0;
  guint nano = 0;
  gst_version(&major, &minor, &micro, &nano);
  return GST_CHECK_VERSION(1, 28, 0) && minor >= 28;
}

// A converter can be configured to crop or to place the picture, which no meta hears of.
void doubt_configured_converter(gpointer owner, GstPadProbeInfo* probe) {
  if (!has_property_of_type(owner, "converter-config", GST_TYPE_STRUCTURE)) return;
  GstStructure* config = nullptr;
  g_object_get(owner, "converter-config", &config, nullptr);
  if (config == nullptr) return;
  bool moves = false;
  for (int i = 0; i < gst_structure_n_fields(config); ++i) {
    const std::string_view option = gst_structure_nth_field_name(config, i);
    moves = moves || option.starts_with("GstVideoConverter.src-") || option.starts_with("GstVideoConverter.dest-");
  }
  gst_structure_free(config);
  if (!moves) return;
  for (CarriedAnalysis* carried : analyses_on(writable_buffer(probe))) carried->placement.known = false;
}

GstPadProbeReturn before_scaler(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  const ObjectPtr<GstElement> scaler(gst_pad_get_parent_element(pad));
  if (!scaler) return GST_PAD_PROBE_OK;
  const std::optional<GstVideoInfo> video = scalers_tell_of_borders() ? std::nullopt : video_on(pad);
  if (video) adopt_foreign_objects(probe, {video->width, video->height});
  if (analyses_on(GST_PAD_PROBE_INFO_BUFFER(probe)).empty()) return GST_PAD_PROBE_OK;
  doubt_configured_converter(scaler.get(), probe);
  if (!video) return GST_PAD_PROBE_OK;
  gboolean adds_borders = FALSE;
  g_object_get(scaler.get(), "add-borders", &adds_borders, nullptr);
  for (CarriedAnalysis* carried : analyses_on(writable_buffer(probe))) {
    carried->next_scaler_adds_borders = adds_borders != FALSE;
  }
  return GST_PAD_PROBE_OK;
}

const GstMemory* pixels_of(GstBuffer* buffer) {
  return gst_buffer_n_memory(buffer) > 0 ? gst_buffer_peek_memory(buffer, 0) : nullptr;
}

GstPadProbeReturn before_move(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  if (const std::optional<GstVideoInfo> video = video_on(pad)) {
    adopt_foreign_objects(probe, {video->width, video->height});
  }
  if (analyses_on(GST_PAD_PROBE_INFO_BUFFER(probe)).empty()) return GST_PAD_PROBE_OK;
  GstBuffer* buffer = writable_buffer(probe);
  for (CarriedAnalysis* carried : analyses_on(buffer)) carried->before_move = {carried->placement, pixels_of(buffer)};
  return GST_PAD_PROBE_OK;
}

// Where the filter would put a picture now.
PicturePlacement moved_by(GstBaseTransform* filter, const PicturePlacement& placement) {
  const BufferPtr from(gst_buffer_new());
  const BufferPtr to(gst_buffer_new());
  attach_analysis(from.get(), std::make_shared<const FrameAnalysis>(), placement.frame);
  analyses_on(from.get()).front()->placement = placement;
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(from.get(), &state)) {
    GST_BASE_TRANSFORM_GET_CLASS(filter)->transform_meta(filter, to.get(), meta, from.get());
  }
  const std::vector<CarriedAnalysis*> moved = analyses_on(to.get());
  return moved.empty() ? placement : moved.front()->placement;
}

// The filter takes up new settings after it has moved the metas, so it is asked again once it has moved the pixels.
GstPadProbeReturn after_move(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  const ObjectPtr<GstElement> filter(gst_pad_get_parent_element(pad));
  if (!filter || analyses_on(GST_PAD_PROBE_INFO_BUFFER(probe)).empty()) return GST_PAD_PROBE_OK;
  GstBuffer* buffer = writable_buffer(probe);
  for (CarriedAnalysis* carried : analyses_on(buffer)) {
    const auto before = std::exchange(carried->before_move, std::nullopt);
    if (!before || before->pixels == pixels_of(buffer)) continue;
    const PicturePlacement right = moved_by(GST_BASE_TRANSFORM(filter.get()), before->placement);
    const PicturePlacement told = std::exchange(carried->placement, right);
    if (told.transposed != right.transposed || told.x != right.x || told.y != right.y)
      carried->entries_misplaced = true;
  }
  return GST_PAD_PROBE_OK;
}

void watch_pad(GstElement* filter, const char* name, GstPadProbeCallback callback) {
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(filter, name));
  if (pad && claim_for_watch(pad.get())) {
    gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, callback, nullptr, nullptr);
  }
}

GstPadProbeReturn before_compositor(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  const std::optional<GstVideoInfo> video = video_on(pad);
  if (!video) return GST_PAD_PROBE_OK;
  const Size frame{video->width, video->height};
  adopt_foreign_objects(probe, frame);
  if (analyses_on(GST_PAD_PROBE_INFO_BUFFER(probe)).empty()) {
    attach_analysis(writable_buffer(probe), std::make_shared<const FrameAnalysis>(), frame);
  }
  doubt_configured_converter(pad, probe);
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

}  // namespace

void watch_filters(GstPad* sink_pad) {
  for (const ObjectPtr<GstElement>& element : elements_upstream(sink_pad)) {
    const std::string_view type = G_OBJECT_TYPE_NAME(element.get());
    if (type == "GstVideoFlip" || type == "GstVideoCrop") {
      watch_pad(element.get(), "src", after_move);
      watch_pad(element.get(), "sink", before_move);
    } else if (has_property_of_type(element.get(), "add-borders", G_TYPE_BOOLEAN)) {
      watch_pad(element.get(), "sink", before_scaler);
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
