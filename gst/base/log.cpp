#include "gst/base/log.hpp"

#include <array>
#include <cstddef>

#include "gst/base/owned.hpp"

namespace gsttorch {
namespace {

GstDebugCategory* new_log_category(const char* name, const char* description) {
  GstDebugCategory* category = nullptr;
  GST_DEBUG_CATEGORY_INIT(category, name, 0, description);
  return category;
}

GQuark log_category_key() {
  static const GQuark key = g_quark_from_static_string("gst-torch-log-category");
  return key;
}

GstDebugCategory* topic_category(LogTopic topic) {
  // In the order of LogTopic.
  static const std::array categories{new_log_category("torchmodel", "Loading and compiling models"),
                                     new_log_category("torchbatch", "Batching frames and running models"),
                                     new_log_category("torchsink", "Writing results to files and brokers")};
  return categories.at(static_cast<std::size_t>(topic));
}

GstDebugLevel gst_level(LogLevel level) {
  // In the order of LogLevel.
  constexpr std::array kLevels{GST_LEVEL_WARNING, GST_LEVEL_INFO, GST_LEVEL_DEBUG, GST_LEVEL_LOG};
  return kLevels.at(static_cast<std::size_t>(level));
}

bool category_shows(GstDebugCategory* category, LogLevel level) {
  return gst_level(level) <= gst_debug_category_get_threshold(category);
}

// The function's name is left out, since std::source_location gives its whole signature.
void write_log_line(GstDebugCategory* category, LogLevel level, const std::source_location& place, GstElement* element,
                    const std::string& text) {
  gst_debug_log_literal(category, gst_level(level), place.file_name(), "", static_cast<gint>(place.line()),
                        G_OBJECT(element), text.c_str());
}

}  // namespace

void forward_engine_log() {
  static constexpr LogSink kSink{
      .enabled = [](LogTopic topic, LogLevel level) { return category_shows(topic_category(topic), level); },
      .write = [](LogTopic topic, LogLevel level, const std::source_location& place,
                  const std::string& text) { write_log_line(topic_category(topic), level, place, nullptr, text); }};
  topic_category(LogTopic::model);  // Creates them now, so that --gst-debug-help lists them.
  set_log_sink(&kSink);
}

void add_log_category(GType type, const char* factory_name, const char* description) {
  g_type_set_qdata(type, log_category_key(), new_log_category(factory_name, description));
}

GstDebugCategory* log_category(GstElement* element) noexcept {
  static GstDebugCategory* const plugin = new_log_category("torch", "Video analytics with PyTorch models");
  void* own = element != nullptr ? g_type_get_qdata(G_OBJECT_TYPE(element), log_category_key()) : nullptr;
  return own != nullptr ? static_cast<GstDebugCategory*>(own) : plugin;
}

bool ElementLog::is_enabled(LogLevel level) const {
  // GStreamer's macros make the same first test. It spares the look-up, which takes a lock.
  return gst_level(level) <= _gst_debug_min && category_shows(log_category(element_), level);
}

void ElementLog::write_text(LogLevel level, const std::string& text) const {
  write_log_line(log_category(element_), level, place_, element_, text);
}

void log_stream_event(GstElement* element, GstEvent* event, std::source_location place) {
  const ElementLog log(element, place);
  if (!log.is_enabled(LogLevel::info)) return;
  // The stream's id is left out, since another source may have built it from a URI.
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) log.info("Stream start");
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) log.info("End of stream");
  if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS) return;
  GstCaps* caps = nullptr;
  gst_event_parse_caps(event, &caps);
  log.info("Caps: ", TextPtr(gst_caps_to_string(caps)).get());
}

}  // namespace gsttorch
