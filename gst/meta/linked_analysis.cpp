#include "gst/meta/linked_analysis.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "engine/core/object_geometry.hpp"
#include "engine/core/parents.hpp"
#include "engine/core/view.hpp"
#include "engine/labels/class_choice.hpp"
#include "gst/meta/link_pairing.hpp"

namespace gsttorch {
namespace {

constexpr float kSameRegionIou = 0.6F;

// Filters round regions and entries differently.
bool differ_by_rounding(const Box& a, const Box& b) {
  constexpr float kRoundingPixels = 2;
  return std::max({std::abs(a.left - b.left), std::abs(a.top - b.top), std::abs(a.right - b.right),
                   std::abs(a.bottom - b.bottom)}) <= kRoundingPixels;
}

void relabel(Detection& object, const StandardObject& entry) {
  object.label = label_text(entry.label);
  object.class_id = entry.class_id;
  if (!object.vocabulary) return;
  const std::vector<std::string>& labels = object.vocabulary->labels;
  const auto found = std::ranges::find(labels, object.label);
  if (found != labels.end()) {
    object.class_id = static_cast<int>(found - labels.begin());
  } else {
    object.vocabulary.reset();
  }
}

// Our own record of the same track says more than its entry does.
void import_track(Detection& object, const StandardObject& entry) {
  if (entry.track && entry.track->id) {
    if (object.track_id() != entry.track->id || object.is_predicted() != entry.track->predicted) {
      object.track = entry.track;
    }
  } else if (object.track) {
    object.track->id.reset();
  }
}

// An id that several regions have names no parent.
std::vector<Kinship> kinships_of(std::span<const StandardObject> regions) {
  std::vector<Kinship> kinships;
  std::unordered_multimap<unsigned, std::size_t> by_id;
  for (std::size_t i = 0; i < regions.size(); ++i) by_id.emplace(regions[i].id, i);
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const std::optional<unsigned>& parent = regions[i].parent_id;
    if (parent && by_id.count(*parent) == 1) kinships.push_back({i, by_id.find(*parent)->second});
  }
  return kinships;
}

template <class Link>
std::vector<int> object_ids_of(const std::vector<Link>& links) {
  std::vector<int> ids(links.size());
  std::ranges::transform(links, ids.begin(), &Link::object_id);
  return ids;
}

}  // namespace

void LinkedAnalysis::adopt_size(Size frame) {
  if (analysis.frame != Size()) return;
  FrameAnalysis sized = FrameAnalysis::blank(frame);
  for (CoverageEntry& entry : analysis.coverage) entry.visible = whole_box(frame);
  sized.append(std::move(analysis));
  analysis = std::move(sized);
}

void LinkedAnalysis::keep_frame_attributes(const LinkedAnalysis& before) {
  analysis.attributes = before.analysis.attributes;
  frame_attributes_ = before.frame_attributes_;
}

void LinkedAnalysis::import_entries(GstBuffer* buffer) {
  const StandardEntries entries = read_standard_entries(buffer);
  frame_attributes_.import_entries(analysis.attributes, entries.attributes);
  const int first_new_id = analysis.next_id;
  if (entries.present) {
    import_objects(entries.objects, true);
    // Our own objects know their parents, which saves reading the whole matrix.
    if (analysis.next_id > first_new_id) {
      import_kinships(read_kinships(buffer, entries.objects), object_ids_of(links_), first_new_id);
    }
  } else if (!links_.empty() || !analysis.objects.empty()) {
    import_stand_ins(buffer);
  }
  settle_parents(analysis.objects);
  if (!entries.present && analysis.objects.empty()) analysis.source = ObjectSource::none;
}

// An application has removed the relation meta. Our regions have the ids of its entries, and stand in for them.
void LinkedAnalysis::import_stand_ins(GstBuffer* buffer) {
  std::vector<bool> had_our_region(analysis.next_id);
  for (const RegionLink& old : std::exchange(regions_, {})) {
    if (old.is_ours && old.object_id != kNoObject) had_our_region.at(old.object_id) = true;
  }
  const std::vector<StandardObject> regions = read_standard_regions(buffer);
  const int first_new_id = analysis.next_id;
  import_objects(regions, false);
  for (const Link& link : links_) {
    const bool is_ours = link.object_id != kNoObject && link.object_id < first_new_id && had_our_region[link.object_id];
    regions_.push_back({link.object_id, link.id, link.rect, link.label, is_ours});
  }
  import_parameters(regions, first_new_id);
}

void LinkedAnalysis::import_regions(GstBuffer* buffer) {
  if (has_news_in_regions(buffer)) import_changed_regions(read_standard_regions(buffer));
}

void LinkedAnalysis::import_all(GstBuffer* buffer) {
  import_entries(buffer);
  import_regions(buffer);
  settle_source(gst_buffer_get_analytics_relation_meta(buffer) != nullptr);
}

// videocrop moves entries without clipping them.
Box LinkedAnalysis::clipped(const Rect& rect) const {
  return overlap_of(box_around(rect), whole_box(analysis.frame));
}

Box LinkedAnalysis::clipped(const StandardObject& entry) const {
  if (!entry.oriented) return clipped(entry.rect);
  return overlap_of(entry.oriented->as_box().enclosing(), whole_box(analysis.frame));
}

// Returns each entry's link, or null for a new entry.
std::vector<const LinkedAnalysis::Link*> LinkedAnalysis::find_links(std::span<const StandardObject> entries) const {
  LinkPairing<Link, StandardObject> pairing(links_, entries);
  pairing.pair_by_key({.id = true, .rect = true, .label = true});
  // GStreamer cannot remove one entry. An application copies the others to a new meta, where they get new ids.
  pairing.pair_by_key({.rect = true, .label = true});
  // An entry that has been relabelled. A child may have just the rectangle of its parent.
  pairing.pair_by_key({.id = true, .rect = true});
  pairing.pair_by_key({.rect = true});
  // An entry that has been moved. If its label differs too, it is another object that has taken over the id.
  pairing.pair_by_key({.id = true, .label = true, .confidence = true});
  pairing.pair_by_key({.label = true, .confidence = true});
  pairing.pair_by_key({.id = true, .label = true});
  return pairing.links();
}

std::vector<Detection*> LinkedAnalysis::objects_by_id() {
  std::vector<Detection*> by_id(analysis.next_id);
  for (Detection& object : analysis.objects) by_id.at(object.id) = &object;
  return by_id;
}

std::vector<LinkedAnalysis::Link*> LinkedAnalysis::links_by_object() {
  std::vector<Link*> by_object(analysis.next_id);
  for (Link& link : links_) {
    if (link.object_id != kNoObject) by_object.at(link.object_id) = &link;
  }
  return by_object;
}

void LinkedAnalysis::import_objects(std::span<const StandardObject> entries, bool are_entries) {
  const std::vector<const Link*> links = find_links(entries);
  std::vector<Detection*> unclaimed = objects_by_id();
  // The pointers above point into these two.
  std::vector<Link> old_links = std::exchange(links_, {});
  const std::vector<Detection> old_objects = std::exchange(analysis.objects, {});
  links_.reserve(entries.size());
  analysis.objects.reserve(entries.size());

  for (std::size_t i = 0; i < entries.size(); ++i) {
    const StandardObject& entry = entries[i];
    Link* link = links[i] != nullptr ? &old_links[links[i] - old_links.data()] : nullptr;
    Detection* object =
        link != nullptr && link->object_id >= 0 ? std::exchange(unclaimed.at(link->object_id), nullptr) : nullptr;
    if (object != nullptr) {
      import_edit(*object, *link, entry);
      add_link(std::move(*link), object, entry, are_entries);
      if (object->box.area() > 0) analysis.objects.push_back(std::move(*object));
    } else if (link != nullptr && link->rect == entry.rect) {
      add_link({}, nullptr, entry, are_entries);  // A crop has cut the object off, and left its entry.
    } else {
      add_foreign(entry, are_entries);
    }
  }
  for (Detection* removed : unclaimed) {
    if (removed != nullptr) analysis.unreported.push_back(std::move(*removed));
  }
}

void LinkedAnalysis::import_edit(Detection& object, const Link& before, const StandardObject& entry) {
  // An application that copies only the enclosing rectangle has not turned the box.
  const bool is_turned = entry.oriented && entry.oriented != before.oriented;
  const bool has_moved = before.rect != entry.rect;
  if (has_moved || is_turned || before.label != entry.label) analysis.unreported.push_back(object);
  // The mask and the keypoints follow the box, unless it has only been clipped or rounded.
  const bool keeps_size = before.rect.size() == entry.rect.size();
  const Box from = before.rect.width > 0 && before.rect.height > 0 ? box_around(before.rect) : object.box;
  if (has_moved && (keeps_size || !differ_by_rounding(object.box, clipped(entry.rect))) && from.area() > 0 &&
      clipped(entry.rect).area() > 0) {
    object = moved(std::move(object), Homography::between(from, box_around(entry.rect)));
  }
  if (is_turned) object.rotated = entry.oriented->as_box();
  if (has_moved || is_turned) object.box = clipped(entry);
  if (before.label != entry.label) relabel(object, entry);
  object.confidence = entry.confidence;
  import_track(object, entry);
}

// A relation counts if one of its objects is new, and the child has no parent yet.
void LinkedAnalysis::import_kinships(std::span<const Kinship> kinships, std::span<const int> object_ids,
                                     int first_new_id) {
  const std::vector<Detection*> objects = objects_by_id();
  for (const Kinship& kinship : kinships) {
    const int child = object_ids[kinship.child];
    const int parent = object_ids[kinship.parent];
    if (child == kNoObject || parent == kNoObject || child == parent || std::max(child, parent) < first_new_id)
      continue;
    if (Detection* object = objects.at(child); object != nullptr && !object->parent) object->parent = parent;
  }
}

// The entries decide which objects there are, so a region that we know only adds a classifier's results to its object.
// If it has been moved, or only roughly repeats an entry, redaction hides its own place too.
void LinkedAnalysis::import_changed_regions(std::span<const StandardObject> regions) {
  const int first_new_id = analysis.next_id;
  const std::vector<RegionLink> old_links = std::exchange(regions_, {});
  LinkPairing<RegionLink, StandardObject> pairing(old_links, regions);
  // Ids need not be unique, so a region with another label is another object, wherever it lies.
  pairing.pair_by_key({.id = true, .rect = true, .label = true});
  pairing.pair_by_key({.rect = true, .label = true});
  pairing.pair_by_key({.id = true, .label = true});
  const std::vector<const RegionLink*>& known = pairing.links();
  const std::vector<const Link*> repeated = find_repeated_entries(regions, known);

  regions_.reserve(regions.size());
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const StandardObject& region = regions[i];
    RegionLink& link = regions_.emplace_back(known[i] != nullptr ? *known[i] : RegionLink{.label = region.label});
    link.id = region.id;
    link.rect = region.rect;
    if (repeated[i] != nullptr) link.object_id = repeated[i]->object_id;
    const bool has_moved = known[i] != nullptr && known[i]->rect != region.rect;
    const bool differs =
        repeated[i] != nullptr && !differ_by_rounding(clipped(repeated[i]->rect), clipped(region.rect));
    if ((has_moved || differs) && clipped(region.rect).area() > 0) analysis.unreported.push_back(as_object(region));
  }
  // This adds links, so it comes after the last use of those in `repeated`.
  for (std::size_t i = 0; i < regions.size(); ++i) {
    if (known[i] == nullptr && regions_[i].object_id == kNoObject) {
      regions_[i].object_id = add_foreign(regions[i], false);
    }
  }
  import_parameters(regions, first_new_id);
}

// `regions_` has one link for each of the regions.
void LinkedAnalysis::import_parameters(std::span<const StandardObject> regions, int first_new_id) {
  const std::vector<Detection*> objects = objects_by_id();
  const std::vector<Link*> links = links_by_object();
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const int id = regions_[i].object_id;
    if (id == kNoObject || objects.at(id) == nullptr) continue;
    Detection& object = *objects.at(id);
    if (object.keypoints.empty()) object.keypoints = regions[i].keypoints;
    if (links.at(id) != nullptr) links.at(id)->attributes.import_parameters(object.attributes, regions[i].attributes);
  }
  if (analysis.next_id == first_new_id) return;
  import_kinships(kinships_of(regions), object_ids_of(regions_), first_new_id);
  settle_parents(analysis.objects);
}

// Some vendors write each object as an entry and as a region, or add a region for a classifier's result. Returns the
// entry that each new region repeats, or null.
std::vector<const LinkedAnalysis::Link*> LinkedAnalysis::find_repeated_entries(
    std::span<const StandardObject> regions, std::span<const RegionLink* const> known) const {
  LinkPairing<Link, StandardObject> pairing(links_, regions);
  for (std::size_t i = 0; i < regions.size(); ++i) {
    if (known[i] != nullptr) pairing.leave_out(i);
  }
  using Region = const StandardObject&;
  pairing.pair_by([&](const Link& link, Region region) {
    return link.label == region.label && differ_by_rounding(clipped(link.rect), clipped(region.rect));
  });
  pairing.pair_by([&](const Link& link, Region region) {
    return link.label == region.label && clipped(link.rect).iou(clipped(region.rect)) > kSameRegionIou;
  });
  return pairing.links();
}

Detection LinkedAnalysis::as_object(const StandardObject& entry) const {
  return {.label = label_text(entry.label),
          .class_id = entry.class_id,
          .confidence = entry.confidence,
          .box = clipped(entry),
          .track = entry.track,
          .rotated = entry.oriented ? entry.oriented->as_box() : entry.rotated};
}

int LinkedAnalysis::add_foreign(const StandardObject& entry, bool is_entry) {
  Detection* object = clipped(entry).area() > 0 ? &analysis.add(as_object(entry)) : nullptr;
  add_link({}, object, entry, is_entry);
  return links_.back().object_id;
}

void LinkedAnalysis::add_link(Link link, Detection* object, const StandardObject& entry, bool is_entry) {
  link.object_id = object != nullptr ? object->id : kNoObject;
  link.take_place(entry);
  link.has_entry = is_entry;
  link.track_id = entry.track ? entry.track->id : std::nullopt;
  link.track_lost = entry.track && entry.track->predicted;
  link.has_mask = entry.mask.has_value();
  if (object != nullptr) {
    link.attributes.import_entries(object->attributes, is_entry ? entry.attributes : std::span<const Attribute>());
    if (entry.mask && (!object->mask || (!entry.mask->is_ours && entry.mask->pixels != link.foreign_mask))) {
      if (std::optional<Mask> mask = mask_from(*entry.mask, object->box)) object->mask = std::move(mask);
      link.foreign_mask = entry.mask->pixels;
    }
  }
  links_.push_back(std::move(link));
}

void LinkedAnalysis::settle_source(bool has_relation_meta) {
  const std::vector<Detection>& objects = analysis.objects;
  ObjectSource& source = analysis.source;
  if (source == ObjectSource::inferred || (!has_relation_meta && objects.empty())) return;
  const bool was_predicted = source == ObjectSource::predicted;
  // What a second model finds in the crop of a predicted object does not show that the first model has run.
  const auto rests_on_prediction = [](const Detection& object) {
    return object.is_predicted() || (object.parent && object.vocabulary);
  };
  if (std::ranges::all_of(objects, rests_on_prediction) && (was_predicted || !objects.empty())) {
    source = ObjectSource::predicted;
    return;
  }
  // A class for the whole frame does not show that a detector has looked at it.
  if (objects.empty() && !analysis.attributes.empty()) return;
  source = ObjectSource::inferred;
  if (was_predicted || analysis.has(CoverageEntry::Kind::imported) ||
      std::ranges::any_of(analysis.coverage, &CoverageEntry::is_own_detector)) {
    return;
  }
  const Box all = whole_box(analysis.frame);
  analysis.coverage.push_back({.kind = CoverageEntry::Kind::imported, .region = all, .visible = all});
}

void LinkedAnalysis::note_due_regions(GstBuffer* input, const GstMeta* next, const FrameTransform& step) {
  const std::vector<RegionMeta*> regions = find_regions(input, regions_);
  for (std::size_t i = 0; i < regions.size(); ++i) {
    // What an application has removed or changed stays so.
    if (regions[i] == nullptr || gst_meta_compare_seqnum(&regions[i]->meta, next) > 0) continue;
    const Box shown = overlap_of(step.map(box_around(regions_[i].rect)), step.visible);
    regions_[i].due = shown.area() > 0 ? rounded({.box = shown}, step.output) : Rect();
  }
}

std::size_t LinkedAnalysis::follow_filter(GQuark type, gpointer data, std::vector<unsigned> gone) {
  transform_region_links(regions_, type, data);
  std::vector<StandardObject> entries;
  entries.reserve(links_.size());
  for (const Link& link : links_) entries.push_back({.rect = link.rect, .oriented = link.oriented});
  const std::vector<std::optional<StandardObject>> arrived = transform_entries(entries, type, data);
  std::vector<Link> before = std::exchange(links_, {});
  const bool knows_gone = !gone.empty();
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::optional<StandardObject>& entry = arrived[i];
    if (entry && !(knows_gone && std::ranges::binary_search(gone, before[i].id))) {
      Link& link = links_.emplace_back(std::move(before[i]));
      link.rect = entry->rect;
      link.oriented = entry->oriented;
    } else if (!knows_gone) {
      gone.push_back(before[i].id);
    }
  }
  std::ranges::sort(gone);
  for (Link& link : links_) link.id -= static_cast<unsigned>(std::ranges::lower_bound(gone, link.id) - gone.begin());
  return gone.size();
}

void LinkedAnalysis::shift_entry_ids(unsigned offset) {
  for (Link& link : links_) link.id += offset;
}

void LinkedAnalysis::distrust_boxes() {
  for (Link& link : links_) link.rect = {};
}

void LinkedAnalysis::append(LinkedAnalysis other) {
  std::vector<int> new_ids(other.analysis.next_id, kNoObject);
  int id = analysis.next_id;
  for (const Detection& object : other.analysis.objects) new_ids.at(object.id) = id++;
  settle_parents(other.analysis.objects);
  for (Detection& object : other.analysis.objects) {
    if (object.parent) object.parent = new_ids.at(*object.parent);
  }
  for (Detection& object : other.analysis.unreported) object.parent.reset();
  frame_attributes_.append(analysis.attributes, std::move(other.frame_attributes_),
                           std::exchange(other.analysis.attributes, {}));
  analysis.append(std::move(other.analysis));
  for (Link& link : other.links_) {
    if (link.object_id >= 0) link.object_id = new_ids.at(link.object_id);
    links_.push_back(std::move(link));
  }
  for (RegionLink link : other.regions_) {
    if (link.object_id >= 0) link.object_id = new_ids.at(link.object_id);
    regions_.push_back(link);
  }
}

}  // namespace gsttorch
