// The elements' debug log. Each element has a category with its factory's name, so GST_DEBUG=torch*:5 shows them all.
#pragma once

#include <gst/gst.h>

#include <source_location>
#include <string>

#include "engine/core/log.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {

// Creates the categories torchmodel, torchbatch and torchsink, and forwards the engine's log to them.
void forward_engine_log();

// Creates the category in which elements of this type log.
void add_log_category(GType type, const char* factory_name, const char* description);

// The category of one of our elements. Any other element, or none, gets the plugin's own category, "torch".
GstDebugCategory* log_category(GstElement* element) noexcept;

// Use it as in: ElementLog(self()).info("Loaded ", file). The text is built only if that level is on.
// The levels are GST_DEBUG's 2 (warning), 4 (info), 5 (debug) and 6 (trace, which GStreamer calls LOG).
class ElementLog {
 public:
  explicit ElementLog(GstElement* element, std::source_location place = std::source_location::current())
      : element_(element), place_(place) {}

  void warning(const auto&... parts) const { write(LogLevel::warning, parts...); }
  void info(const auto&... parts) const { write(LogLevel::info, parts...); }
  void debug(const auto&... parts) const { write(LogLevel::debug, parts...); }
  void trace(const auto&... parts) const { write(LogLevel::trace, parts...); }

  // Ask first if the arguments themselves are costly to compute.
  bool is_enabled(LogLevel level) const;

 private:
  void write(LogLevel level, const auto&... parts) const {
    if (is_enabled(level)) write_text(level, concat(parts...));
  }
  void write_text(LogLevel level, const std::string& text) const;

  GstElement* element_;
  std::source_location place_;
};

// Logs a stream-start, caps or EOS event that the element receives or pushes, and ignores any other.
void log_stream_event(GstElement* element, GstEvent* event,
                      std::source_location place = std::source_location::current());

}  // namespace gsttorch
