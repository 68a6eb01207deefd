// Keeps a FrameAnalysis and the standard metas in step.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/frame_analysis.hpp"
#include "gst/meta/attribute_links.hpp"
#include "gst/meta/standard_regions.hpp"

namespace gsttorch {

// An analysis, and for each of its objects the standard entry and the region of interest that stand for it.
class LinkedAnalysis {
 public:
  explicit LinkedAnalysis(FrameAnalysis start) : analysis(std::move(start)) {}

  // An analysis has no size after a filter has dropped its contents. This gives it one, and leaves any other alone.
  void adopt_size(Size frame);

  // Takes in the entries that have been added, removed, moved or relabelled since the last export.
  void import_entries(GstBuffer* buffer);
  // Takes in other vendors' regions of interest. It comes after import_entries().
  void import_regions(GstBuffer* buffer);
  // Does both, and notes that another vendor's detector has looked at the frame.
  void import_all(GstBuffer* buffer);
  // Adds all that the standard metas lack. The buffer must be writable.
  void export_to(GstBuffer* buffer);

  // False if the buffer's regions are all as they were last seen.
  bool has_news_in_regions(GstBuffer* buffer) const { return regions_say_more(buffer, regions_); }

  // A filter's matrix refuses each region that touches or crosses an edge, and the filter then drops or misplaces it.
  // This notes where the regions belong that the filter has handled before the meta `next`. Call it before
  // follow_filter().
  void note_due_regions(GstBuffer* input, const GstMeta* next, const FrameTransform& step);
  // Follows the entries and regions through a filter, which moves them, may drop some and renumbers the entries. `type`
  // and `data` are the arguments of the meta's transform function. `gone` has the ids of the entries that are known to
  // be dropped, in order. Returns how many are dropped in all.
  std::size_t follow_filter(GQuark type, gpointer data, std::vector<unsigned> gone);
  // Mends the standard metas on a filter's output. Filters drop some regions and masks and all parameters, keep angles
  // that they should change, and renumber the entries but not the regions.
  void restore_after_filter(GstBuffer* buffer, bool have_entries_arrived);
  // Takes over the attributes of the frame as a whole, which hold wherever the picture has been moved.
  void keep_frame_attributes(const LinkedAnalysis& before);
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
    int object_id = kNoObject;
    unsigned id = 0;
    Rect rect;
    std::optional<OrientedRect> oriented;
    GQuark label = 0;
    float confidence = 0;
    bool has_entry = true;  // If false, it is only a region of interest so far.
    std::optional<std::uint64_t> track_id;
    bool track_lost = false;
    bool has_mask = false;
    const GstBuffer* foreign_mask = nullptr;  // The pixels that the object's mask was made from. Only for comparing.
    bool crop_skipped = false;
    AttributeLinks attributes;

    void take_place(const StandardObject& entry);
    bool lacks_track(const Detection& object) const;
    bool lacks_mask(const Detection& object) const;
  };

  // What an export does with an object's region of interest.
  enum class RegionWork : std::uint8_t {
    none,
    restore,  // A filter may have dropped its parameters.
    update,   // The object has new results. It gets a region if it has none.
    add,
  };

  Box clipped(const Rect& rect) const;
  Box clipped(const StandardObject& entry) const;
  std::vector<Detection*> objects_by_id();
  std::vector<Link*> links_by_object();

  std::vector<const Link*> find_links(std::span<const StandardObject> entries) const;
  // Leaves one link for each entry, in their order.
  void import_objects(std::span<const StandardObject> entries, bool are_entries);
  void import_edit(Detection& object, const Link& before, const StandardObject& entry);
  void import_stand_ins(GstBuffer* buffer);
  void import_kinships(std::span<const Kinship> kinships, std::span<const int> object_ids, int first_new_id);
  void import_changed_regions(std::span<const StandardObject> regions);
  void import_parameters(std::span<const StandardObject> regions, int first_new_id);
  std::vector<const Link*> find_repeated_entries(std::span<const StandardObject> regions,
                                                 std::span<const RegionLink* const> known) const;
  Detection as_object(const StandardObject& entry) const;
  // Returns the new object's id, or kNoObject if it lies outside the picture.
  int add_foreign(const StandardObject& entry, bool is_entry);
  // Also takes in the entry's attributes and mask. `link` is the object's earlier link, or a new one.
  void add_link(Link link, Detection* object, const StandardObject& entry, bool is_entry);
  void settle_source(bool has_relation_meta);

  void place_due_regions(GstBuffer* buffer);
  void export_changes(GstBuffer* buffer, bool after_filter);
  bool has_stale_region_ids(std::span<Link* const> by_object) const;
  void export_frame_attributes(GstBuffer* buffer) const;
  void export_entries(StandardWriter& writer, std::span<Link* const> by_object, bool after_filter);
  void export_regions(GstBuffer* buffer, std::span<Link* const> by_object, std::vector<RegionWork> work);
  void describe(RegionMeta* region, RegionLink& region_link, const Detection& object, std::span<Link* const> by_object,
                RegionWork work) const;

  AttributeLinks frame_attributes_;
  std::vector<Link> links_;
  std::vector<RegionLink> regions_;
};

}  // namespace gsttorch
