// An object in a frame. Every stage, from the model to the JSON, uses this type.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/box.hpp"
#include "engine/core/mask.hpp"
#include "engine/core/rotated_box.hpp"

namespace gsttorch {

struct Vocabulary;

// A classifier's result for an object or a frame.
struct Attribute {
  enum class Kind : std::uint8_t {
    label,
    text,
    embedding,
    skipped,  // The classifier should have looked, and has not. It has no answer.
  };

  std::string name;
  std::string label;  // The name of the class, or the text.
  float confidence = 0;
  Kind kind = Kind::label;
  std::optional<int> class_id;
  std::shared_ptr<const std::vector<float>> embedding;  // As the model gave it. Null for the other kinds.
  bool operator==(const Attribute&) const = default;
};

struct Keypoint {
  Position position;  // It may lie outside the object's box, and outside the frame.
  float confidence = 1;
  bool operator==(const Keypoint&) const = default;
};

// A detection of an object from before its track had an id.
struct TrailPoint {
  double seconds_ago = 0;
  std::string label;
  std::optional<int> class_id;
  float confidence = 0;
  Box box;
  bool operator==(const TrailPoint&) const = default;
};

// What a tracker adds to an object.
struct TrackInfo {
  std::optional<std::uint64_t> id;  // A tentative track has none yet.
  std::uint64_t first_seen = 0;     // The timestamps of the frames in which the object was first and last detected.
  std::uint64_t last_seen = 0;
  bool predicted = false;  // The tracker expects the object here, and no model saw it in this frame.
  // Oldest first, and only on the frame in which the track gets its id. The object may have crossed a line by then.
  std::vector<TrailPoint> trail;
  // Names the unbroken path of the track's boxes, if its id does not. It stays when looks correct the id.
  std::optional<std::uint64_t> path;
  bool operator==(const TrackInfo&) const = default;
};

struct Detection {
  int id = 0;  // Unique in the frame. FrameAnalysis assigns it.
  std::string label;
  std::optional<int> class_id;  // Other vendors' metadata may name a class without numbering it.
  float confidence = 0;
  Box box;  // In pixels of the frame as it is stored.
  std::optional<TrackInfo> track;
  std::vector<Attribute> attributes;
  std::shared_ptr<const Vocabulary> vocabulary;  // The classes of the model that found it. Null for another vendor's.
  std::optional<int> parent;                     // The id of the object in whose crop it was found.
  std::optional<Mask> mask;
  std::vector<Keypoint> keypoints;    // In the model's order.
  std::optional<RotatedBox> rotated;  // If it is set, `box` is the part of its enclosing box that lies in the frame.
  bool crop_skipped = false;          // A detector should have looked within it, and has not.
  bool operator==(const Detection&) const = default;

  std::optional<std::uint64_t> track_id() const { return track ? track->id : std::nullopt; }
  bool is_predicted() const { return track && track->predicted; }
};

}  // namespace gsttorch
