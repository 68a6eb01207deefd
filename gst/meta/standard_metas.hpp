// GStreamer's standard metas for objects: the entries of GstAnalyticsRelationMeta, and regions of interest.
#pragma once

#include <gst/analytics/analytics.h>

#include <vector>

#include "engine/core/detection.hpp"
#include "engine/core/frame.hpp"

namespace gsttorch {

// Adds to a buffer's relation meta, which the buffer gets even if nothing is added. The buffer must be writable.
class StandardWriter {
 public:
  StandardWriter(GstBuffer* buffer, Size frame, std::size_t entries_to_come);

  // Returns its id.
  unsigned add_entry(const Detection& object);
  void add_region(unsigned entry_id, const Detection& object);
  void add_tracking(unsigned entry_id, const Detection& tracked);

 private:
  GstBuffer* buffer_;
  Size frame_;
  GstAnalyticsRelationMeta* relations_;
};

// Whoever attached them. Boxes are in whole pixels, and may reach outside the frame.
struct StandardEntries {
  bool present = false;  // The buffer has a relation meta, even an empty one.
  std::vector<Detection> objects;
  std::vector<unsigned> ids;          // Of each object.
  std::vector<Attribute> attributes;  // Classes that belong to no object.
};

StandardEntries read_standard_entries(GstBuffer* buffer);
std::vector<Detection> read_standard_regions(GstBuffer* buffer);

// False if they would tell nothing that so many entries do not. It is much quicker than reading them.
bool regions_say_more(GstBuffer* buffer, const StandardEntries& entries);

}  // namespace gsttorch
