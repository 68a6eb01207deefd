// What is known of a frame: the objects in it, and what was looked for where.
#pragma once

#include <memory>
#include <vector>

#include "engine/core/placement.hpp"

namespace gsttorch {

// Where an object may be in a frame that no model saw.
struct Whereabouts {
  Detection object;  // As it was in a frame nearby.
  Box area;
};

// One element's word, in pixels of the frame that it had.
struct FrameAnalysis {
  enum class Kind : std::uint8_t {
    unexamined,  // The picture has passed no detector.
    skipped,     // A detector let it pass.
    bridged,     // Likewise, but it inferred a frame shortly before and one shortly after.
    inferred,
    imported,   // From another vendor's detector.
    tracked,    // A tracker gave ids to what a detector found.
    predicted,  // A tracker moved on the objects of an earlier frame.
  };

  Kind kind = Kind::unexamined;
  std::vector<Detection> objects;  // Those with a standard entry.

  // The rest is a detector's.
  Box searched;
  std::shared_ptr<const Vocabulary> vocabulary;  // Null for another vendor's, which does not list its classes.
  std::vector<Detection> surplus;                // Past max-detections. They are only kept for redaction.
  bool truncated = false;                        // There may have been more objects still.
  std::vector<Whereabouts> whereabouts;          // If it is bridged.
};

// A frame has a list of these: oldest first, and after a compositor each input's in turn, from the bottom up.
struct PlacedAnalysis {
  std::shared_ptr<const FrameAnalysis> analysis;
  PicturePlacement placement;
  bool begins_picture = false;  // It is the first of its picture, which covers what came before it in the list,
  bool translucent = false;     // unless that may show through.
};

}  // namespace gsttorch
