// Objects as entries of GStreamer's GstAnalyticsRelationMeta.
#pragma once

#include <gst/analytics/analytics.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/core/detection.hpp"
#include "gst/meta/mask_entries.hpp"

namespace gsttorch {

// A rotated box as an entry holds it: the box before the turn, and the angle, which is not zero.
struct OrientedRect {
  Rect rect;
  float angle = 0;
  bool operator==(const OrientedRect&) const = default;

  RotatedBox as_box() const;
};

// An entry or a region as the buffer holds it, with its related entries or its parameters.
struct StandardObject {
  unsigned id = 0;
  Rect rect;  // It may reach outside the frame. It encloses a rotated box.
  GQuark label = 0;
  float confidence = 1;
  std::optional<int> class_id;
  std::optional<TrackInfo> track;
  std::vector<Attribute> attributes;  // Their names may repeat.

  // Only an entry has these.
  std::optional<OrientedRect> oriented;
  std::optional<MaskEntry> mask;

  // Only a region has these.
  std::optional<unsigned> parent_id;
  std::optional<RotatedBox> rotated;
  std::vector<Keypoint> keypoints;
};

std::string label_text(GQuark label);

// Whether the running GStreamer has an entry for these.
bool has_entry_type(const Attribute& attribute);
bool has_mask_entries();

// Adds to a buffer's relation meta, which the buffer gets even if nothing is added. The buffer must be writable.
class StandardWriter {
 public:
  StandardWriter(GstBuffer* buffer, Size frame, std::size_t entries_to_come);

  StandardObject add_entry(const Detection& object);
  // Gives an entry the object's rotated box, and returns it as it then is.
  StandardObject turn_entry(unsigned entry_id, const Detection& object);
  void add_tracking(unsigned entry_id, const Detection& object);
  void add_mask(unsigned entry_id, const Detection& object);
  // With no entry id, it is the frame's attribute.
  void add_attribute(std::optional<unsigned> entry_id, const Attribute& attribute);
  void set_parent(unsigned entry_id, unsigned parent_entry_id);

 private:
  Size frame_;
  GstAnalyticsRelationMeta* relations_;
};

struct StandardEntries {
  bool present = false;  // The buffer has a relation meta, even an empty one.
  std::vector<StandardObject> objects;
  std::vector<Attribute> attributes;  // Classes and embeddings that belong to no object.
};

StandardEntries read_standard_entries(GstBuffer* buffer);

// Indexes into a list of objects.
struct Kinship {
  std::size_t child = 0;
  std::size_t parent = 0;
};

// The relations between these entries of the buffer. It has to read all their rows of the N by N matrix.
std::vector<Kinship> read_kinships(GstBuffer* buffer, std::span<const StandardObject> entries);

// Where a meta transform puts entries with these rectangles and rotations. An entry is missing if it is dropped.
std::vector<std::optional<StandardObject>> transform_entries(std::span<const StandardObject> entries, GQuark type,
                                                             gpointer data);

}  // namespace gsttorch
