// Prints a video's objects from a pad probe, with GStreamer's own API only.
//   cc pad_probe.c -o pad-probe $(pkg-config --cflags --libs gstreamer-analytics-1.0)
//   ./pad-probe MODEL VIDEO
#define GST_USE_UNSTABLE_API
#include <gst/analytics/analytics.h>
#include <gst/gst.h>

// Runs in the streaming thread, so the video waits for it.
static GstPadProbeReturn print_objects(GstPad* pad G_GNUC_UNUSED, GstPadProbeInfo* info, gpointer frames_seen) {
  const guint frame = (*(guint*)frames_seen)++;
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(GST_PAD_PROBE_INFO_BUFFER(info));
  if (meta == NULL) return GST_PAD_PROBE_OK;  // The model skipped this frame.

  gpointer position = NULL;
  GstAnalyticsODMtd object;
  while (gst_analytics_relation_meta_iterate(meta, &position, gst_analytics_od_mtd_get_mtd_type(), &object)) {
    gint x = 0, y = 0, width = 0, height = 0;
    gfloat confidence = 0;
    gst_analytics_od_mtd_get_location(&object, &x, &y, &width, &height, &confidence);
    g_print("frame %u: %s %.2f x=%d y=%d width=%d height=%d\n", frame,
            g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&object)), confidence, x, y, width, height);
  }
  return GST_PAD_PROBE_OK;
}

// Plays until EOS, or prints the error and returns FALSE.
static gboolean play(GstElement* pipeline) {
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) end = gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS) return TRUE;

  g_autoptr(GError) error = NULL;
  g_autofree gchar* detail = NULL;
  gst_message_parse_error(end, &error, &detail);
  const gboolean has_no_video = detail != NULL && g_strrstr(detail, "not-linked") != NULL;
  g_printerr("%s\n", has_no_video ? "The file holds no video." : error->message);
  return FALSE;
}

int main(int argc, char** argv) {
  gst_init(&argc, &argv);
  if (argc != 3) {
    g_printerr("Usage: %s MODEL VIDEO\n", argv[0]);
    return 2;
  }
  if (!g_file_test(argv[2], G_FILE_TEST_EXISTS)) {
    g_printerr("There is no video at %s.\n", argv[2]);
    return 1;
  }

  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) pipeline =
      gst_parse_launch("filesrc name=source ! decodebin ! torchdetect name=detector ! fakesink", &error);
  if (error != NULL) {
    g_printerr("%s. Check that GST_PLUGIN_PATH names the plugin's folder.\n", error->message);
    return 1;
  }
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
  g_autoptr(GstElement) detector = gst_bin_get_by_name(GST_BIN(pipeline), "detector");
  g_object_set(detector, "model", argv[1], NULL);
  g_object_set(source, "location", argv[2], NULL);

  guint frames_seen = 0;
  g_autoptr(GstPad) pad = gst_element_get_static_pad(detector, "src");
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, print_objects, &frames_seen, NULL);

  return play(pipeline) ? 0 : 1;
}
