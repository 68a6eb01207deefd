#pragma once

#include "engine/core/detection.hpp"
#include "engine/core/frame.hpp"

namespace gsttorch {

// What torchzones needs to know of torchtrack, beyond the ids. It is a PrivateMeta on each frame.
struct TrackNotes {
  static constexpr const char* kMetaName = "GstTorchTrackNotes";
  double max_age_seconds = 0;
  bool looked = false;  // Whether objects that are missing from this frame grew older.
  Size frame;
  std::vector<Detection> with_trails;
};

}  // namespace gsttorch
