// The engine's debug log. The engine knows no GStreamer, so the plugin installs a sink that forwards to GST_DEBUG.
#pragma once

#include <cstdint>
#include <source_location>
#include <string>

#include "engine/core/text.hpp"

namespace gsttorch {

// Each is a debug category: torchmodel, torchbatch and torchsink.
enum class LogTopic : std::uint8_t { model, batch, sink };
enum class LogLevel : std::uint8_t { warning, info, debug, trace };

struct LogSink {
  bool (*enabled)(LogTopic topic, LogLevel level);
  void (*write)(LogTopic topic, LogLevel level, const std::source_location& place, const std::string& text);
};

// The sink must last as long as the process. Without one, nothing is logged.
void set_log_sink(const LogSink* sink);
const LogSink* log_sink();

// Use it as in: Log(LogTopic::model).info("Loaded ", file). The text is built only if that level is on.
class Log {
 public:
  explicit Log(LogTopic topic, std::source_location place = std::source_location::current())
      : topic_(topic), place_(place) {}

  void warning(const auto&... parts) const { write(LogLevel::warning, parts...); }
  void info(const auto&... parts) const { write(LogLevel::info, parts...); }
  void debug(const auto&... parts) const { write(LogLevel::debug, parts...); }
  void trace(const auto&... parts) const { write(LogLevel::trace, parts...); }

 private:
  void write(LogLevel level, const auto&... parts) const {
    const LogSink* sink = log_sink();
    if (sink != nullptr && sink->enabled(topic_, level)) sink->write(topic_, level, place_, concat(parts...));
  }

  LogTopic topic_;
  std::source_location place_;
};

}  // namespace gsttorch
