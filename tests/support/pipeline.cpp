#include "tests/support/pipeline.hpp"

#include <gst/analytics/analytics.h>

#include "engine/core/text.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

constexpr GstClockTime kPatience = 60 * GST_SECOND;

std::string text_of(GstMessage* message) {
  GError* error = nullptr;
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) gst_message_parse_error(message, &error, nullptr);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING) gst_message_parse_warning(message, &error, nullptr);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_INFO) gst_message_parse_info(message, &error, nullptr);
  std::string text = error != nullptr ? error->message : GST_MESSAGE_TYPE_NAME(message);
  g_clear_error(&error);
  return text;
}

}  // namespace

GstVideoInfo rgb_like(const GstVideoInfo& info, GstVideoFormat format) {
  GstVideoInfo rgb;
  gst_video_info_set_interlaced_format(&rgb, format, info.interlace_mode, info.width, info.height);
  rgb.fps_n = info.fps_n;
  rgb.fps_d = info.fps_d;
  return rgb;
}

BufferPtr convert(GstBuffer* buffer, const GstVideoInfo& from, const GstVideoInfo& to) {
  BufferPtr converted(gst_buffer_new_allocate(nullptr, to.size, nullptr));
  gst_buffer_memset(converted.get(), 0, 0, to.size);
  GstVideoFrame source;
  GstVideoFrame target;
  if (gst_video_frame_map(&source, &from, buffer, GST_MAP_READ) == FALSE ||
      gst_video_frame_map(&target, &to, converted.get(), GST_MAP_WRITE) == FALSE) {
    throw std::runtime_error("Cannot map a frame");
  }
  GstVideoConverter* converter = gst_video_converter_new(&from, &to, nullptr);
  gst_video_converter_frame(converter, &source, &target);
  gst_video_converter_free(converter);
  gst_video_frame_unmap(&source);
  gst_video_frame_unmap(&target);
  return converted;
}

Rect square(int index) {
  return {8 + 16 * (index % 11), 8 + 10 * (index / 11 % 11), 60, 70};
}

BufferPtr draw_frame(const std::string& caps, const std::vector<Blob>& blobs) {
  const GstVideoInfo info = VideoFormat(CapsPtr(gst_caps_from_string(caps.c_str())).get()).info;
  const GstVideoInfo rgb = rgb_like(info, GST_VIDEO_FORMAT_xBGR);
  Picture picture(sample_format("xBGR"), {info.width, info.height}, 0, 0);
  std::ranges::fill(picture.bytes(), 90);
  for (const Blob& blob : blobs) picture.fill(blob.area, blob.rgb);
  return convert(BufferPtr(gst_buffer_new_memdup(picture.bytes().data(), picture.bytes().size())).get(), rgb, info);
}

std::vector<std::uint8_t> Received::rgb() const {
  const GstVideoInfo info = format().info;
  const GstVideoInfo rgb = rgb_like(info, GST_VIDEO_FORMAT_RGBx);
  std::vector<std::uint8_t> bytes(rgb.size);
  gst_buffer_extract(convert(buffer(), info, rgb).get(), 0, bytes.data(), bytes.size());
  for (std::size_t i = 3; i < bytes.size(); i += 4) bytes[i] = 0;
  return bytes;
}

Pipeline::Pipeline(const std::string& description) {
  GError* error = nullptr;
  GstElement* parsed = gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (parsed == nullptr) throw std::runtime_error(concat(description, ": ", error->message));
  pipeline_.reset(GST_ELEMENT(gst_object_ref_sink(parsed)));
}

VendorPipeline::VendorPipeline(const std::string& description) : Pipeline(description) {
  const ObjectPtr<GstPad> first(gst_pad_get_peer(GST_BASE_SRC_PAD(element("in"))));
  const ObjectPtr<GstElement> upload(gst_pad_get_parent_element(first.get()));
  if (std::string_view(GST_OBJECT_NAME(gst_element_get_factory(upload.get()))) != "cudaupload") return;
  const auto watch = [](GstPad* pad, GstPadProbeInfo* info, gpointer data) {
    BufferPtr& input = *static_cast<BufferPtr*>(data);
    GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    if (GST_PAD_IS_SINK(pad)) {
      input.reset(gst_buffer_ref(buffer));
      return GST_PAD_PROBE_OK;
    }
    info->data = buffer = gst_buffer_make_writable(buffer);
    GstMetaTransformCopy all{FALSE, 0, static_cast<gsize>(-1)};
    for (const GType api : {GST_ANALYTICS_RELATION_META_API_TYPE, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE}) {
      if (gst_buffer_get_meta(buffer, api) != nullptr) continue;
      gpointer state = nullptr;
      while (GstMeta* meta = gst_buffer_iterate_meta_filtered(input.get(), &state, api)) {
        meta->info->transform_func(buffer, meta, input.get(), _gst_meta_transform_copy, &all);
      }
    }
    return GST_PAD_PROBE_OK;
  };
  auto* input = new BufferPtr;
  g_object_set_data_full(G_OBJECT(upload.get()), "input", input,
                         [](gpointer data) { delete static_cast<BufferPtr*>(data); });
  for (const char* name : {"sink", "src"}) {
    const ObjectPtr<GstPad> pad(gst_element_get_static_pad(upload.get(), name));
    gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, watch, input, nullptr);
  }
}

GstElement* Pipeline::element(const std::string& name) const {
  GstElement* found = gst_bin_get_by_name(GST_BIN(get()), name.c_str());
  if (found == nullptr) throw std::runtime_error("There is no element " + name);
  gst_object_unref(found);
  return found;
}

void Pipeline::set(const std::string& name, const char* property, const std::string& value) const {
  gst_util_set_object_arg(G_OBJECT(element(name)), property, value.c_str());
}

bool Pipeline::reach(GstState state) const {
  gst_element_set_state(get(), state);
  const GstStateChangeReturn result = gst_element_get_state(get(), nullptr, nullptr, kPatience);
  return result == GST_STATE_CHANGE_SUCCESS || result == GST_STATE_CHANGE_NO_PREROLL;
}

void Pipeline::push(BufferPtr frame, const std::string& caps, const std::string& source) {
  GST_BUFFER_PTS(frame.get()) = pushed_[source]++ * GST_MSECOND;
  GstAppSrc* app = GST_APP_SRC(element(source));
  gst_app_src_set_caps(app, CapsPtr(gst_caps_from_string(caps.c_str())).get());
  gst_app_src_push_buffer(app, frame.release());
}

std::optional<Received> Pipeline::try_pull(const std::string& sink) const {
  GstSample* sample = gst_app_sink_try_pull_sample(GST_APP_SINK(element(sink)), kPatience);
  if (sample == nullptr) return std::nullopt;
  return Received{MiniPtr<GstSample>(sample)};
}

Received Pipeline::pull(const std::string& sink) const {
  std::optional<Received> next = try_pull(sink);
  if (!next) throw std::runtime_error("No frame came. " + join(posted(GST_MESSAGE_ERROR), "\n"));
  return std::move(*next);
}

std::vector<Received> Pipeline::pull_all(const std::string& sink) const {
  std::vector<Received> all;
  while (std::optional<Received> next = try_pull(sink)) all.push_back(std::move(*next));
  EXPECT_TRUE(gst_app_sink_is_eos(GST_APP_SINK(element(sink)))) << join(posted(GST_MESSAGE_ERROR), "\n");
  return all;
}

std::string Pipeline::wait_for(GstMessageType type) const {
  const MiniPtr<GstMessage> message(gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(get()), kPatience, type));
  return message ? text_of(message.get()) : "";
}

std::vector<std::string> Pipeline::posted(GstMessageType type) const {
  std::vector<std::string> texts;
  while (const MiniPtr<GstMessage> message{gst_bus_pop_filtered(GST_ELEMENT_BUS(get()), type)}) {
    texts.push_back(text_of(message.get()));
  }
  return texts;
}

std::string Pipeline::stat(const char* field, const std::string& name) const {
  GstStructure* stats = nullptr;
  g_object_get(element(name), "stats", &stats, nullptr);
  const GValue* value = gst_structure_get_value(stats, field);
  gchar* serialized = G_VALUE_HOLDS_STRING(value) ? g_value_dup_string(value) : gst_value_serialize(value);
  std::string text = serialized;
  g_free(serialized);
  gst_structure_free(stats);
  return text;
}

void EverySetting::SetUp() {
  if (std::string(GetParam().device) != "cpu") SKIP_WITHOUT_GPU();
}

std::string EverySetting::bare_detect(const std::string& properties, const std::string& name) {
  const std::string model = properties.starts_with("model=") ? "" : concat("model=\"", toy_model("v8"), "\" ");
  return concat("torchdetect name=", name, " device=", GetParam().device, ' ', model, properties);
}

std::string EverySetting::detect(const std::string& properties, const std::string& name) {
  return GetParam().upload + bare_detect(properties, name);
}

}  // namespace gsttorch::test

int main(int count, char** arguments) {
  gst_init(&count, &arguments);
  g_log_set_always_fatal(static_cast<GLogLevelFlags>(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING));
  testing::InitGoogleMock(&count, arguments);
  const int status = RUN_ALL_TESTS();
  gst_deinit();  // The leaks tracer warns of what is left, which is fatal.
  return status;
}
