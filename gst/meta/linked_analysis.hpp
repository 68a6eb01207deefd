// Keeps a FrameAnalysis and the standard metas in step.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/frame_analysis.hpp"
#include "gst/meta/standard_metas.hpp"

namespace gsttorch {

// An analysis, and for each of its objects the id of the standard entry that stands for it.
class LinkedAnalysis {
 public:
  explicit LinkedAnalysis(FrameAnalysis start) : analysis(std::move(start)) {}

  // An analysis has no size after a filter has dropped its contents. This gives it one, and leaves any other alone.
  void adopt_size(Size frame);

  // Takes in the entries that have been added, removed, moved or relabelled since the last export.
  void import_entries(GstBuffer* buffer);
  // Also takes in other vendors' regions of interest, and notes that their detector has looked at the frame.
  void import_all(GstBuffer* buffer);
  // Adds the objects and tracks that the standard metas lack. The buffer must be writable.
  void export_to(GstBuffer* buffer);

  // Follows the entries through a filter, which moves them, may drop some and renumbers the rest. `type` and `data` are
  // the arguments of the meta's transform function. Returns how many entries the filter drops.
  std::size_t follow_entries(GQuark type, gpointer data);
  // For entries that land behind those of another input.
  void shift_entry_ids(unsigned offset);
  // Makes the next import take each box from its entry.
  void distrust_boxes();
  // Adds another input of a compositor.
  void append(LinkedAnalysis other);

  FrameAnalysis analysis;

 private:
  // An entry as we last saw it, which shows what has been changed since.
  struct Link {
    int object_id = -1;  // It names no object if the entry lies outside the picture.
    unsigned entry_id = 0;
    Rect rect;
    GQuark label = 0;
    bool has_entry = true;  // If false, it is only a region of interest so far.
    std::optional<std::uint64_t> track_id;
    bool track_lost = false;
  };

  std::vector<const Link*> find_links(std::span<const StandardObject> entries) const;
  std::vector<Detection*> objects_by_id();
  void import_objects(std::vector<StandardObject> entries, bool are_entries);
  void import_regions(std::vector<StandardObject> regions);
  void keep_for_redaction(const StandardObject& region);
  void add_foreign(StandardObject entry, bool is_entry);
  void add_link(int object_id, const StandardObject& entry, bool is_entry);
  void settle_source(bool has_relation_meta);

  std::vector<Link> links_;
  // For each label, the number of regions of interest that we have exported or imported. A filter keeps a region's id
  // when it renumbers the entries, and our regions stay behind when an application removes entries. So only the count
  // shows whether there are new ones.
  std::map<GQuark, std::size_t> known_regions_;
};

}  // namespace gsttorch
