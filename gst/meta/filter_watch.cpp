#include "gst/meta/filter_watch.hpp"

#include <gst/base/gstbasetransform.h>
#include <gst/video/gstvideoaggregator.h>

#include <functional>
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

bool has_results(GstBuffer* buffer) {
  return find_analysis_meta(buffer) != nullptr || gst_buffer_get_analytics_relation_meta(buffer) != nullptr ||
         gst_buffer_get_meta(buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE) != nullptr;
}

// Imports the standard metas too, so that another vendor's objects move with the picture as ours do. It returns the
// meta, on a buffer that is now writable.
AnalysisMeta* update_in_probe(
    GstPad* pad, GstPadProbeInfo* probe, const std::function<void(FrameAnalysis&)>& change = [](FrameAnalysis&) {}) {
  const AnalysisMeta* meta = find_analysis_meta(GST_PAD_PROBE_INFO_BUFFER(probe));
  Size frame = meta != nullptr ? meta->value->analysis.frame : Size();
  if (frame == Size()) {
    const std::optional<GstVideoInfo> video = video_on(pad);
    if (!video) return nullptr;
    frame = {video->width, video->height};
  }
  GstBuffer* buffer = writable_buffer(probe);
  update_analysis(buffer, frame, change);
  return find_analysis_meta(buffer);
}

// A filter drops or misplaces a region at the picture's edge, so its object has to be known by then.
bool has_unknown_regions(GstBuffer* buffer) {
  const AnalysisMeta* meta = find_analysis_meta(buffer);
  return meta != nullptr ? meta->value->has_news_in_regions(buffer) : regions_say_more(buffer, {});
}

GstPadProbeReturn before_box(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  if (has_unknown_regions(GST_PAD_PROBE_INFO_BUFFER(probe))) update_in_probe(pad, probe);
  return GST_PAD_PROBE_OK;
}

// The mark comes off on the source pad too, since a frame may pass untouched and the next filter must not see it.
GstPadProbeReturn around_upload(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  const bool enters = GST_PAD_IS_SINK(pad);
  const AnalysisMeta* meta = find_analysis_meta(GST_PAD_PROBE_INFO_BUFFER(probe));
  if (meta == nullptr || meta->is_in_upload == enters) return GST_PAD_PROBE_OK;
  if (AnalysisMeta* own = find_analysis_meta(writable_buffer(probe))) own->is_in_upload = enters;
  return GST_PAD_PROBE_OK;
}

bool scalers_tell_of_borders() {
  guint major = 0;
  guint minor = 0;
  guint micro = 0;
  guint nano = 0;
  gst_version(&major, &minor, &micro, &nano);
  return GST_CHECK_VERSION(1, 28, 0) && minor >= 28;
}

// A converter can be configured to crop or to place the picture, and it tells no meta of that.
bool converter_moves_picture(gpointer owner) {
  if (!has_property_of_type(owner, "converter-config", GST_TYPE_STRUCTURE)) return false;
  GstStructure* config = nullptr;
  g_object_get(owner, "converter-config", &config, nullptr);
  if (config == nullptr) return false;
  bool moves = false;
  for (int i = 0; i < gst_structure_n_fields(config); ++i) {
    const std::string_view option = gst_structure_nth_field_name(config, i);
    moves = moves || option.starts_with("GstVideoConverter.src-") || option.starts_with("GstVideoConverter.dest-");
  }
  gst_structure_free(config);
  return moves;
}

GstPadProbeReturn before_scaler(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  const ObjectPtr<GstElement> scaler(gst_pad_get_parent_element(pad));
  if (!scaler || !has_results(GST_PAD_PROBE_INFO_BUFFER(probe))) return GST_PAD_PROBE_OK;
  const bool moves = converter_moves_picture(scaler.get());
  if (!moves && scalers_tell_of_borders() && !has_unknown_regions(GST_PAD_PROBE_INFO_BUFFER(probe))) {
    return GST_PAD_PROBE_OK;
  }
  AnalysisMeta* meta = update_in_probe(pad, probe, [&](FrameAnalysis& analysis) {
    for (CoverageEntry& entry : analysis.coverage) entry.located = entry.located && !moves;
  });
  if (meta == nullptr || scalers_tell_of_borders()) return GST_PAD_PROBE_OK;
  gboolean adds_borders = FALSE;
  g_object_get(scaler.get(), "add-borders", &adds_borders, nullptr);
  meta->next_scaler_adds_borders = adds_borders != FALSE;
  return GST_PAD_PROBE_OK;
}

const GstMemory* pixels_of(GstBuffer* buffer) {
  return gst_buffer_n_memory(buffer) > 0 ? gst_buffer_peek_memory(buffer, 0) : nullptr;
}

GstPadProbeReturn before_move(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  AnalysisMeta* meta = has_results(GST_PAD_PROBE_INFO_BUFFER(probe)) ? update_in_probe(pad, probe) : nullptr;
  if (meta != nullptr) meta->before_move = {meta->value, pixels_of(GST_PAD_PROBE_INFO_BUFFER(probe))};
  return GST_PAD_PROBE_OK;
}

// How the filter would move a picture now.
std::optional<FrameTransform> current_transform(GstBaseTransform* filter, Size frame) {
  const BufferPtr from(gst_buffer_new());
  const BufferPtr to(gst_buffer_new());
  store_analysis(from.get(), LinkedAnalysis(FrameAnalysis::blank(frame)));
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(from.get(), &state)) {
    GST_BASE_TRANSFORM_GET_CLASS(filter)->transform_meta(filter, to.get(), meta, from.get());
  }
  const AnalysisMeta* moved = find_analysis_meta(to.get());
  return moved != nullptr ? moved->last_transform : std::nullopt;
}

// The filter takes up new settings after it has moved the metas, so it is asked again once it has moved the pixels.
// The standard entries stay where the filter put them, and still find their objects.
GstPadProbeReturn after_move(GstPad* pad, GstPadProbeInfo* probe, gpointer /*data*/) noexcept {
  const ObjectPtr<GstElement> filter(gst_pad_get_parent_element(pad));
  if (!filter || find_analysis_meta(GST_PAD_PROBE_INFO_BUFFER(probe)) == nullptr) return GST_PAD_PROBE_OK;
  GstBuffer* buffer = writable_buffer(probe);
  AnalysisMeta* meta = find_analysis_meta(buffer);
  const auto before = meta != nullptr ? std::exchange(meta->before_move, std::nullopt) : std::nullopt;
  if (!before || before->pixels == pixels_of(buffer)) return GST_PAD_PROBE_OK;
  LinkedAnalysis linked = *meta->value;
  const int ids_used = linked.analysis.next_id;
  linked.analysis = before->value->analysis;
  linked.analysis.next_id = ids_used;
  if (const auto transform = current_transform(GST_BASE_TRANSFORM(filter.get()), linked.analysis.frame)) {
    linked.analysis.apply(*transform);
  }
  store_analysis(buffer, std::move(linked));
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
  gdouble alpha = 1;
  if (has_property_of_type(pad, "alpha", G_TYPE_DOUBLE)) g_object_get(pad, "alpha", &alpha, nullptr);
  const bool translucent = alpha < 1 || GST_VIDEO_INFO_HAS_ALPHA(&*video);
  const bool moves = converter_moves_picture(pad);
  // An input with no metadata gets a blank analysis, which shows where it covers the others.
  update_in_probe(pad, probe, [&](FrameAnalysis& analysis) {
    for (CoverageEntry& entry : analysis.coverage) {
      entry.located = entry.located && !moves;
      entry.translucent = entry.translucent || translucent;
    }
  });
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
    } else if (type == "GstVideoBox") {
      watch_pad(element.get(), "sink", before_box);
    } else if (type == "GstCudaUpload") {
      // In this order, so that no frame that is under way leaves with the mark.
      watch_pad(element.get(), "src", around_upload);
      watch_pad(element.get(), "sink", around_upload);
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
