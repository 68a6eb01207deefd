// Prints each object's parent, rotation, mask, keypoints and attributes, with GStreamer's own API only.
//   cc details.c -o details $(pkg-config --cflags --libs gstreamer-analytics-1.0 gstreamer-video-1.0)
//   ./details 'torchfilesrc location=street.mp4 ! torchdetect model=yolo11n-seg.onnx'
#define GST_USE_UNSTABLE_API
#include <gst/analytics/analytics.h>
#include <gst/gst.h>
#include <gst/video/video.h>

static gdouble number_in(const GstStructure* parameter, const gchar* field) {
  gdouble number = 0;
  gst_structure_get_double(parameter, field, &number);
  return number;
}

static const gfloat* floats_in(const GstStructure* parameter, const gchar* field, gsize* count) {
  const gfloat* floats = g_bytes_get_data(g_value_get_boxed(gst_structure_get_value(parameter, field)), count);
  *count /= sizeof(gfloat);
  return floats;
}

static void print_attribute(const GstStructure* parameter) {
  const gchar* name = gst_structure_get_string(parameter, "name");
  const gchar* answer = gst_structure_get_string(parameter, "label");
  if (answer == NULL) answer = gst_structure_get_string(parameter, "text");
  if (answer != NULL) {
    g_print("  %s: %s %.2f\n", name, answer, number_in(parameter, "confidence"));
  } else if (gst_structure_has_field(parameter, "embedding")) {
    gsize count = 0;
    const gfloat* values = floats_in(parameter, "embedding", &count);
    g_print("  %s: %" G_GSIZE_FORMAT " numbers from %.2f\n", name, count, values[0]);
  } else {
    g_print("  %s: skipped\n", name);
  }
}

static void print_parameter(const GstStructure* parameter) {
  if (gst_structure_has_field(parameter, "name")) {
    print_attribute(parameter);
  } else if (gst_structure_has_name(parameter, "rotated")) {
    g_print("  rotated: %.1f x %.1f at %.1f %.1f, by %.2f\n", number_in(parameter, "width"),
            number_in(parameter, "height"), number_in(parameter, "cx"), number_in(parameter, "cy"),
            number_in(parameter, "angle"));
  } else if (gst_structure_has_name(parameter, "keypoints")) {
    gsize count = 0;
    const gfloat* points = floats_in(parameter, "points", &count);
    for (gsize i = 0; i + 2 < count; i += 3) {
      g_print("  keypoint: %.1f %.1f %.2f\n", points[i], points[i + 1], points[i + 2]);
    }
  }
}

static void print_mask(G_GNUC_UNUSED GstAnalyticsODMtd* object) {
#if GST_CHECK_VERSION(1, 26, 0)
  GstAnalyticsSegmentationMtd entry;
  if (!gst_analytics_relation_meta_get_direct_related(object->meta, object->id, GST_ANALYTICS_REL_TYPE_RELATE_TO,
                                                      gst_analytics_segmentation_mtd_get_mtd_type(), NULL, &entry)) {
    return;
  }
  gint x = 0, y = 0;
  guint width = 0, height = 0;
  g_autoptr(GstBuffer) mask = gst_analytics_segmentation_mtd_get_mask(&entry, &x, &y, &width, &height);
  // The mask has its own resolution, which its video meta gives. It is stretched over the rectangle above.
  GstMapInfo pixels;
  if (!gst_buffer_map(mask, &pixels, GST_MAP_READ)) return;
  gsize inside = 0;
  for (gsize i = 0; i < pixels.size; ++i) inside += pixels.data[i] != 0;
  g_print("  mask: %.2f of %u x %u at %d %d\n", (gdouble)inside / (gdouble)pixels.size, width, height, x, y);
  gst_buffer_unmap(mask, &pixels);
#endif
}

static void print_frame(GstElement* sink G_GNUC_UNUSED, GstBuffer* buffer, GstPad* pad G_GNUC_UNUSED, guint* frames) {
  const guint frame = (*frames)++;
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(buffer);
  gpointer position = NULL;
  GstAnalyticsODMtd object;
  while (meta != NULL &&
         gst_analytics_relation_meta_iterate(meta, &position, gst_analytics_od_mtd_get_mtd_type(), &object)) {
    g_print("frame %u: %s %u\n", frame, g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&object)), object.id);
    print_mask(&object);
    const GstVideoRegionOfInterestMeta* region =
        gst_buffer_get_video_region_of_interest_meta_id(buffer, (gint)object.id);
    if (region == NULL) continue;
    if (region->parent_id >= 0) g_print("  parent: %d\n", region->parent_id);
    for (const GList* each = region->params; each != NULL; each = each->next) print_parameter(each->data);
  }
}

int main(int argc, char** argv) {
  gst_init(&argc, &argv);
  if (argc != 2) {
    g_printerr("Usage: %s 'SOURCE ! torchdetect model=MODEL'\n", argv[0]);
    return 2;
  }
  g_autoptr(GError) error = NULL;
  g_autofree gchar* description = g_strconcat(argv[1], " ! fakesink name=details signal-handoffs=true", NULL);
  g_autoptr(GstElement) pipeline = gst_parse_launch(description, &error);
  if (error == NULL) {
    guint frames = 0;
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "details");
    g_signal_connect(sink, "handoff", G_CALLBACK(print_frame), &frames);
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_autoptr(GstMessage) end =
        gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS) return 0;
    gst_message_parse_error(end, &error, NULL);
  }
  g_printerr("%s\n", error->message);
  return 1;
}
