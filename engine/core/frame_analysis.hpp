// The one result for a frame: its objects, what was looked at, and what tracking and counting add.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/core/frame_transform.hpp"

namespace gsttorch {

struct ZoneResult;

// An area in which an object may be, in a frame that no model saw.
struct PossibleArea {
  Detection object;  // As it was detected in a nearby frame.
  Box area;
};

// A picture that went into the frame, or what one model did with it.
struct CoverageEntry {
  enum class Kind : std::uint8_t {
    picture,   // It covers the entries before it. A frame has one, or one for each input of a compositor.
    skipped,   // One of our detectors let the frame pass.
    bridged,   // Likewise, but the detector inferred a frame shortly before and one shortly after.
    inferred,  // One of our detectors ran.
    imported,  // Another vendor's detector ran.
    lost,      // A detector is upstream, but a filter has dropped its results.
  };

  Kind kind = Kind::picture;
  Box region;                                    // Where the model looked.
  std::shared_ptr<const Vocabulary> vocabulary;  // What it looked for. Null for another vendor's model.
  bool truncated = false;                        // It hit its cap, so there may be objects that no list has.
  std::vector<PossibleArea> possible_areas;      // For a bridged frame. They are not clipped.
  bool is_within = false;                        // The model looks in the crops of earlier objects.
  std::vector<Box> skipped_areas;                // Crops or tiles in `region` that it should have seen, and has not.

  Box visible;               // The part of the frame that shows the picture as it was at this entry.
  bool located = true;       // False after a filter that did not say how it moved the picture.
  bool translucent = false;  // What lies beneath the picture may show through.

  bool is_own_detector() const { return kind == Kind::skipped || kind == Kind::bridged || kind == Kind::inferred; }
};

// Where a frame's objects come from, in rising order of certainty.
enum class ObjectSource : std::uint8_t {
  none,       // Nothing is known of what the frame shows.
  predicted,  // No model saw it. A tracker has predicted the objects of a recent frame, which may have had none.
  inferred,
};

// What torchzones needs from torchtrack besides each object's track.
struct TrackerState {
  double max_age_seconds = 0;
  bool observed = false;                  // Tracks that are missing from this frame have aged,
  std::vector<std::uint64_t> overlooked;  // except on these paths, whose tile, crop or detector was skipped.
};

// All coordinates are pixels of `frame`.
struct FrameAnalysis {
  Size frame;
  ObjectSource source = ObjectSource::none;
  std::vector<Detection> objects;
  // Objects that only redaction uses: those past max-detections, and those that an application has removed or changed.
  std::vector<Detection> unreported;
  std::vector<Attribute> attributes;    // Of the frame as a whole.
  std::vector<CoverageEntry> coverage;  // Oldest first. After a compositor, each input's in turn, from the bottom up.
  std::optional<TrackerState> tracker;
  std::vector<std::shared_ptr<const ZoneResult>> zones;  // One for each torchzones that the frame has passed.
  int next_id = 0;

  // A frame that nothing has looked at yet.
  static FrameAnalysis blank(Size frame);

  // Gives the object an id that this frame has not used.
  Detection& add(Detection object);
  // Adds a model's results for the same frame, or another input of a compositor. The added objects get consecutive ids
  // from `next_id` on.
  void append(FrameAnalysis other);
  // Moves everything with the picture, and removes the objects that no longer show.
  void apply(const FrameTransform& transform);

  bool has(CoverageEntry::Kind kind) const;
  bool is_truncated() const;
};

}  // namespace gsttorch
