// The `stats` property, and the messages about dropped frames.
#pragma once

#include <gst/gst.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "gst/camera/clock.hpp"

namespace gsttorch::camera {

// Counts what became of the frames since the element started. Any thread may count and read.
class FrameCounters {
 public:
  enum class Kind : std::uint8_t {
    pushed,
    overloaded,   // The frame was dropped because too many were waiting.
    interrupted,  // The frame was dropped at a pause, a decoder's start or a connection's end.
    undecoded,
  };

  static GParamSpec* spec();

  explicit FrameCounters(GstElement* element) : element_(element) {}

  void count(Kind kind, std::uint64_t frames = 1) { counts_.at(static_cast<std::size_t>(kind)) += frames; }
  GstStructure* stats() const;

  // These are for one thread at a time.
  void reset();
  // Reports the first drops at once, and later ones at growing intervals. The final call reports all that remain.
  void report_drops(const std::string& title, bool is_final);

 private:
  struct DropReport {
    bool is_due(std::uint64_t count, bool is_final);

    std::uint64_t reported = 0;
    Clock::time_point next;
    std::chrono::seconds interval{10};
  };

  std::uint64_t value_of(Kind kind) const { return counts_.at(static_cast<std::size_t>(kind)); }

  GstElement* element_;
  std::array<std::atomic<std::uint64_t>, 4> counts_{};
  DropReport overload_;
  DropReport interruption_;
};

}  // namespace gsttorch::camera
