#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cuda/portable/sampling.hpp"
#include "engine/analytics/zones/report.hpp"
#include "engine/core/detection.hpp"

namespace gsttorch {

struct FrameRecord {
  std::string stream;
  std::uint64_t frame = 0;
  std::string source;                // The file's path, if it is known.
  std::optional<std::uint64_t> pts;  // Nanoseconds of stream time.
  Size size;
  Orientation orientation;
  bool inferred = false;
  std::vector<Detection> objects;
  std::vector<Attribute> attributes;  // Of the frame as a whole.
  bool tracked = false;               // Every object then has the keys of tracking, even one with no id yet.
  std::optional<ZoneReport> counted;  // Nothing if no zones were counted.
  bool closing = false;               // It only adds events to the last frame, whose own line has been written.
};

// Strict JSON and a newline, the same in every locale.
std::string json_line(const FrameRecord& record);

// One of the record's events on its own, just as it appears in the frame's line, and a newline.
std::string json_line(const FrameRecord& record, const ZoneEvent& event);

}  // namespace gsttorch
