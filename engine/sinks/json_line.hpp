#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/analytics/zones/report.hpp"
#include "engine/core/frame_analysis.hpp"
#include "engine/core/orientation.hpp"

namespace gsttorch {

// One line of JSON: a frame's analysis, and where the frame comes from.
struct FrameRecord {
  std::string stream;
  std::uint64_t frame = 0;
  std::string source;                // The file's path, if it is known.
  std::optional<std::uint64_t> pts;  // Nanoseconds of stream time.
  Orientation orientation;
  FrameAnalysis analysis;
  std::optional<ZoneReport> counted;  // With the events of dropped frames too. Empty if no zones were counted.
  bool closing = false;               // It only adds events to the last frame, whose own line has been written.
  std::optional<std::int64_t> unix_microseconds;  // When a live frame was taken, if zones were counted.
};

// Which of the large results a line has.
struct JsonOptions {
  bool masks = true;
  bool embeddings = false;
};

// Strict JSON and a newline, the same in every locale. A number that is not finite is written as null.
std::string json_line(const FrameRecord& record, JsonOptions options = {});

// One of the record's events on its own, just as it appears in the frame's line, and a newline.
std::string json_line(const FrameRecord& record, const ZoneEvent& event, JsonOptions options = {});

}  // namespace gsttorch
