// The half of LinkedAnalysis that writes the standard metas.
#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/core/parents.hpp"
#include "engine/core/view.hpp"
#include "gst/meta/linked_analysis.hpp"

namespace gsttorch {

bool LinkedAnalysis::Link::lacks_track(const Detection& object) const {
  return object.track_id() && (track_id != object.track_id() || track_lost != object.is_predicted());
}

bool LinkedAnalysis::Link::lacks_mask(const Detection& object) const {
  return object.mask && !has_mask && has_mask_entries();
}

void LinkedAnalysis::Link::take_place(const StandardObject& entry) {
  id = entry.id;
  rect = entry.rect;
  oriented = entry.oriented;
  label = entry.label;
  confidence = entry.confidence;
}

void LinkedAnalysis::export_to(GstBuffer* buffer) {
  export_changes(buffer, false);
}

void LinkedAnalysis::restore_after_filter(GstBuffer* buffer, bool have_entries_arrived) {
  if (have_entries_arrived) import_entries(buffer);
  place_due_regions(buffer);
  if (have_entries_arrived) {
    export_changes(buffer, true);
    return;
  }
  // An application has replaced or removed the relation meta, so only the regions can be mended now.
  const std::vector<Link*> by_object = links_by_object();
  std::vector<RegionWork> work(analysis.next_id, RegionWork::none);
  for (const Detection& object : analysis.objects) {
    if (by_object.at(object.id) != nullptr && by_object.at(object.parent.value_or(object.id)) != nullptr) {
      work.at(object.id) = RegionWork::restore;
    }
  }
  export_regions(buffer, by_object, std::move(work));
}

// Moves the regions that have arrived to their places, and puts back ours that have not.
void LinkedAnalysis::place_due_regions(GstBuffer* buffer) {
  const std::vector<RegionMeta*> arrived = find_regions(buffer, regions_);
  const std::vector<Detection*> objects = objects_by_id();
  const std::vector<Link*> by_object = links_by_object();
  std::vector<RegionLink> before = std::exchange(regions_, {});
  std::vector<RegionLink> dropped;
  for (std::size_t i = 0; i < before.size(); ++i) {
    RegionLink& region = before[i];
    const std::optional<Rect> due = std::exchange(region.due, std::nullopt);
    const bool has_object = region.object_id != kNoObject && objects.at(region.object_id) != nullptr;
    if (due && due->width > 0) {
      if (arrived[i] != nullptr) move_region(arrived[i], region, *due);
      region.rect = *due;
      // The region stands in for a removed entry, and must not seem to have been edited.
      Link* link = has_object ? by_object.at(region.object_id) : nullptr;
      if (link != nullptr && !link->has_entry) link->rect = *due;
    }
    const bool can_be_added = due && due->width > 0 && region.is_ours && has_object;
    // Those that follow a dropped one are added again too, which keeps their order.
    if (can_be_added && (arrived[i] == nullptr || (!dropped.empty() && arrived[i]->params == nullptr &&
                                                   gst_buffer_remove_meta(buffer, &arrived[i]->meta) != FALSE))) {
      dropped.push_back(region);
    } else if (!due || arrived[i] != nullptr) {
      regions_.push_back(region);
    }
  }
  for (RegionLink& region : dropped) {
    set_region_ids(add_region(buffer, region), region, region.id, kNoRegion);
    regions_.push_back(region);
  }
}

void LinkedAnalysis::export_changes(GstBuffer* buffer, bool after_filter) {
  settle_parents(analysis.objects);
  if (frame_attributes_.adopt(analysis.attributes) || after_filter) export_frame_attributes(buffer);
  if (analysis.source == ObjectSource::none && analysis.objects.empty() && frame_attributes_.missing_entries() == 0) {
    return;
  }
  links_.reserve(links_.size() + analysis.objects.size());  // The pointers below must stay valid.
  std::vector<Link*> by_object = links_by_object();
  std::vector<RegionWork> work(
      analysis.next_id, after_filter || has_stale_region_ids(by_object) ? RegionWork::restore : RegionWork::none);
  std::size_t to_add = frame_attributes_.missing_entries();
  for (const Detection& object : analysis.objects) {
    Link*& link = by_object.at(object.id);
    const bool is_new = link == nullptr;
    if (is_new) link = &links_.emplace_back(Link{.object_id = object.id, .has_entry = false});
    const bool is_newly_skipped = std::exchange(link->crop_skipped, object.crop_skipped) != object.crop_skipped;
    if (link->attributes.adopt(object.attributes) || is_newly_skipped) work.at(object.id) = RegionWork::update;
    if (is_new) work.at(object.id) = RegionWork::add;
    to_add += (link->has_entry ? 0 : 1) + (link->lacks_track(object) ? 1 : 0) + (link->lacks_mask(object) ? 1 : 0) +
              link->attributes.missing_entries();
  }
  StandardWriter writer(buffer, analysis.frame, to_add);
  export_entries(writer, by_object, after_filter);
  export_regions(buffer, by_object, std::move(work));
}

// They are stale once an application has replaced the relation meta.
bool LinkedAnalysis::has_stale_region_ids(std::span<Link* const> by_object) const {
  return std::ranges::any_of(regions_, [&](const RegionLink& region) {
    if (!region.is_ours || region.object_id == kNoObject) return false;
    const Link* link = by_object[region.object_id];
    return region.id != (link != nullptr ? link->id : kNoRegion);
  });
}

void LinkedAnalysis::export_frame_attributes(GstBuffer* buffer) const {
  std::vector<Attribute> ours;
  std::ranges::copy_if(analysis.attributes, std::back_inserter(ours),
                       [&](const Attribute& attribute) { return frame_attributes_.is_ours(attribute); });
  if (!ours.empty()) describe_frame(buffer, ours);
}

void LinkedAnalysis::export_entries(StandardWriter& writer, std::span<Link* const> by_object, bool after_filter) {
  for (const Detection& object : analysis.objects) {
    Link& link = *by_object[object.id];
    if (!std::exchange(link.has_entry, true)) {
      link.take_place(writer.add_entry(object));
    } else if (after_filter && link.oriented) {
      // Filters move the box before the turn and keep the angle, which is wrong after a mirror or a stretch.
      link.take_place(writer.turn_entry(link.id, object));
    }
  }
  for (const Detection& object : analysis.objects) {
    Link& link = *by_object[object.id];
    if (object.parent) writer.set_parent(link.id, by_object[*object.parent]->id);
    if (link.lacks_track(object)) {
      writer.add_tracking(link.id, object);
      link.track_id = object.track_id();
      link.track_lost = object.is_predicted();
    }
    if (link.lacks_mask(object)) {
      writer.add_mask(link.id, object);
      link.has_mask = true;
    }
    for (const Attribute& attribute : object.attributes) {
      if (link.attributes.take_missing(attribute)) writer.add_attribute(link.id, attribute);
    }
  }
  for (const Attribute& attribute : analysis.attributes) {
    if (frame_attributes_.take_missing(attribute)) writer.add_attribute(std::nullopt, attribute);
  }
}

void LinkedAnalysis::export_regions(GstBuffer* buffer, std::span<Link* const> by_object, std::vector<RegionWork> work) {
  const auto updates = [](RegionWork each) { return each == RegionWork::restore || each == RegionWork::update; };
  if (std::ranges::any_of(work, updates)) {
    const std::vector<Detection*> objects = objects_by_id();
    const std::vector<RegionMeta*> regions = find_regions(buffer, regions_);
    for (std::size_t i = 0; i < regions.size(); ++i) {
      const int id = regions_[i].object_id;
      if (id == kNoObject || regions[i] == nullptr) continue;
      if (objects.at(id) == nullptr) {
        // Its entry has been removed, and the entry's id may be another object's by now.
        if (regions_[i].is_ours) set_region_ids(regions[i], regions_[i], kNoRegion, kNoRegion);
      } else if (updates(work.at(id))) {
        describe(regions[i], regions_[i], *objects.at(id), by_object, std::exchange(work.at(id), RegionWork::none));
      }
    }
  }
  for (const Detection& object : analysis.objects) {
    if (work.at(object.id) != RegionWork::add && work.at(object.id) != RegionWork::update) continue;
    const Link& link = *by_object[object.id];
    RegionLink& region =
        regions_.emplace_back(RegionLink{object.id, link.id, rounded(object, analysis.frame), link.label, true});
    describe(add_region(buffer, region), region, object, by_object, RegionWork::add);
  }
}

void LinkedAnalysis::describe(RegionMeta* region, RegionLink& region_link, const Detection& object,
                              std::span<Link* const> by_object, RegionWork work) const {
  const Link& link = *by_object[object.id];
  const bool is_bare = region->params == nullptr;
  if (is_bare) region_link.own_parameters = 0;
  if (region_link.is_ours) {
    set_region_ids(region, region_link, link.id, object.parent ? by_object[*object.parent]->id : kNoRegion);
    if (is_bare) describe_object(region, region_link, object, analysis.frame);
  }
  if (work == RegionWork::restore && !is_bare) return;
  if (object.crop_skipped) mark_crop_skipped(region);
  for (const Attribute& attribute : object.attributes) {
    if (link.attributes.is_ours(attribute)) describe_attribute(region, region_link, attribute);
  }
}

}  // namespace gsttorch
