// The `stats` property, and the messages about dropped frames.
#pragma once

#include <gst/gst.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "gst/camera/monitor.hpp"

namespace gsttorch::camera {

// What became of the frames since the element started. Any thread may count and read.
class Tally {
 public:
  enum class Fate : std::uint8_t {
    given,
    overloaded,   // Dropped, since too many were waiting.
    interrupted,  // Dropped at a pause, a decoder's start or the end of a connection.
    undecoded,
  };

  static GParamSpec* spec();

  explicit Tally(GstElement* element) : element_(element) {}

  void count(Fate fate, std::uint64_t frames = 1) { counts_.at(static_cast<std::size_t>(fate)) += frames; }
  GstStructure* stats() const;

  // These are for one thread at a time.
  void reset();
  // Tells of the first drops at once, and of later ones at growing intervals, or now if this is the last chance.
  void tell(const std::string& title, bool is_last_chance);

 private:
  struct Telling {
    bool is_due(std::uint64_t count, bool is_last_chance);

    std::uint64_t told = 0;
    Clock::time_point next;
    std::chrono::seconds interval{10};
  };

  std::uint64_t of(Fate fate) const { return counts_.at(static_cast<std::size_t>(fate)); }

  GstElement* element_;
  std::array<std::atomic<std::uint64_t>, 4> counts_{};
  Telling overload_;
  Telling interruption_;
};

}  // namespace gsttorch::camera
