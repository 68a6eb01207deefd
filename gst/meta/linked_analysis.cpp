#include "gst/meta/linked_analysis.hpp"

#include <algorithm>
#include <utility>

#include "engine/labels/class_choice.hpp"

namespace gsttorch {
namespace {

constexpr float kSameRegionIou = 0.6F;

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

}  // namespace

void LinkedAnalysis::adopt_size(Size frame) {
  if (analysis.frame != Size()) return;
  FrameAnalysis sized = FrameAnalysis::blank(frame);
  for (CoverageEntry& entry : analysis.coverage) entry.visible = whole_box(frame);
  sized.append(std::move(analysis));
  analysis = std::move(sized);
}

void LinkedAnalysis::import_entries(GstBuffer* buffer) {
  StandardEntries entries = read_standard_entries(buffer);
  analysis.attributes = std::move(entries.attributes);
  if (entries.present) {
    import_objects(std::move(entries.objects), true);
  } else if (!links_.empty() || !analysis.objects.empty()) {
    // An application has removed the relation meta. Our regions have the ids of its entries, and stand in for them.
    std::vector<StandardObject> regions = read_standard_regions(buffer);
    known_regions_.clear();
    for (const StandardObject& region : regions) ++known_regions_[region.label];
    import_objects(std::move(regions), false);
  }
  if (!entries.present && analysis.objects.empty()) analysis.source = ObjectSource::none;
}

void LinkedAnalysis::import_all(GstBuffer* buffer) {
  import_entries(buffer);
  std::vector<LabelledRect> entries(links_.size());
  std::ranges::transform(links_, entries.begin(), [](const Link& link) { return LabelledRect{link.label, link.rect}; });
  if (regions_say_more(buffer, entries)) import_regions(read_standard_regions(buffer));
  settle_source(gst_buffer_get_analytics_relation_meta(buffer) != nullptr);
}

// Returns each entry's link, or null for a new entry.
std::vector<const LinkedAnalysis::Link*> LinkedAnalysis::find_links(std::span<const StandardObject> entries) const {
  std::vector<const Link*> found(entries.size());
  std::vector<bool> taken(links_.size());
  std::size_t left = std::min(entries.size(), links_.size());
  const auto pair_by = [&](const auto& belong_together) {
    std::size_t next = 0;  // Entries keep their order, so the search nearly always ends at its first link.
    for (std::size_t i = 0; i < entries.size() && left > 0; ++i) {
      for (std::size_t tried = 0; tried < links_.size() && found[i] == nullptr; ++tried) {
        const std::size_t index = (next + tried) % links_.size();
        if (taken[index] || !belong_together(links_[index], entries[i])) continue;
        found[i] = &links_[index];
        taken[index] = true;
        next = index + 1;
        --left;
      }
    }
  };
  using Entry = const StandardObject&;
  pair_by([](const Link& link, Entry entry) { return link.entry_id == entry.id && link.rect == entry.rect; });
  // GStreamer cannot remove one entry. An application copies the others to a new meta, where they get new ids.
  pair_by([](const Link& link, Entry entry) { return link.rect == entry.rect; });
  // An entry that has been moved. If its label differs too, it is another object that has taken over the id.
  pair_by([](const Link& link, Entry entry) { return link.entry_id == entry.id && link.label == entry.label; });
  return found;
}

std::vector<Detection*> LinkedAnalysis::objects_by_id() {
  std::vector<Detection*> by_id(analysis.next_id);
  for (Detection& object : analysis.objects) by_id.at(object.id) = &object;
  return by_id;
}

void LinkedAnalysis::import_objects(std::vector<StandardObject> entries, bool are_entries) {
  const std::vector<const Link*> links = find_links(entries);
  std::vector<Detection*> unclaimed = objects_by_id();
  // The pointers above point into these two.
  const std::vector<Link> old_links = std::exchange(links_, {});
  const std::vector<Detection> old_objects = std::exchange(analysis.objects, {});
  links_.reserve(entries.size());
  analysis.objects.reserve(entries.size());

  for (std::size_t i = 0; i < entries.size(); ++i) {
    StandardObject& entry = entries[i];
    const Link* link = links[i];
    const bool is_in_place = link != nullptr && link->rect == entry.rect;
    Detection* object =
        link != nullptr && link->object_id >= 0 ? std::exchange(unclaimed.at(link->object_id), nullptr) : nullptr;
    if (object == nullptr && is_in_place) {
      add_link(-1, entry, are_entries);  // A crop has cut the object off, and left its entry.
      continue;
    }
    if (object == nullptr) {
      add_foreign(std::move(entry), are_entries);
      continue;
    }
    if (!is_in_place || link->label != entry.label) analysis.unreported.push_back(*object);
    if (!is_in_place) object->box = overlap_of(box_around(entry.rect), whole_box(analysis.frame));
    if (link->label != entry.label) relabel(*object, entry);
    object->confidence = entry.confidence;
    import_track(*object, entry);
    add_link(object->id, entry, are_entries);
    object->attributes = std::move(entry.attributes);
    if (object->box.area() > 0) analysis.objects.push_back(std::move(*object));
  }
  for (Detection* removed : unclaimed) {
    if (removed != nullptr) analysis.unreported.push_back(std::move(*removed));
  }
}

// Most regions repeat an entry. Others are from a detector that writes only regions, or hold a classifier's results.
void LinkedAnalysis::import_regions(std::vector<StandardObject> regions) {
  std::map<GQuark, std::size_t> counts;
  for (const StandardObject& region : regions) ++counts[region.label];
  std::erase_if(counts, [&](const auto& count) { return count.second <= known_regions_[count.first]; });
  const std::size_t listed = analysis.objects.size();
  for (StandardObject& region : regions) {
    const bool may_be_new = counts.contains(region.label);
    if (!may_be_new) keep_for_redaction(region);
    if (!may_be_new && region.attributes.empty()) continue;
    const std::string label = label_text(region.label);
    const auto overlap = [&](const Detection& object) {
      return object.label == label ? object.box.iou(box_around(region.rect)) : 0;
    };
    const std::span objects(analysis.objects.data(), listed);
    const auto same = std::ranges::max_element(objects, {}, overlap);
    if (same != objects.end() && overlap(*same) > kSameRegionIou) {
      if (same->attributes.empty()) same->attributes = std::move(region.attributes);
    } else if (may_be_new) {
      add_foreign(std::move(region), false);
    }
  }
  for (const auto& [label, count] : counts) known_regions_[label] = count;
}

// The count misses a region that has been moved, or added in place of one that a crop or an application has removed.
void LinkedAnalysis::keep_for_redaction(const StandardObject& region) {
  const Box frame = whole_box(analysis.frame);
  const Box box = overlap_of(box_around(region.rect), frame);
  const auto is_its_entry = [&](const Link& link) {
    return link.label == region.label && box.iou(overlap_of(box_around(link.rect), frame)) > kSameRegionIou;
  };
  if (box.area() <= 0 || std::ranges::any_of(links_, is_its_entry)) return;
  const std::string label = label_text(region.label);
  const auto is_same = [&](const Detection& kept) { return box.iou(kept.box) > kSameRegionIou && kept.label == label; };
  if (std::ranges::any_of(analysis.unreported, is_same)) return;
  analysis.unreported.push_back(
      {.label = label, .class_id = region.class_id, .confidence = region.confidence, .box = box});
}

void LinkedAnalysis::add_foreign(StandardObject entry, bool is_entry) {
  // videocrop moves boxes without clipping them.
  const Box box = overlap_of(box_around(entry.rect), whole_box(analysis.frame));
  add_link(box.area() > 0 ? analysis.next_id : -1, entry, is_entry);
  if (box.area() <= 0) return;
  analysis.add({.label = label_text(entry.label),
                .class_id = entry.class_id,
                .confidence = entry.confidence,
                .box = box,
                .track = std::move(entry.track),
                .attributes = std::move(entry.attributes)});
}

void LinkedAnalysis::add_link(int object_id, const StandardObject& entry, bool is_entry) {
  links_.push_back({object_id, entry.id, entry.rect, entry.label, is_entry,
                    entry.track ? entry.track->id : std::nullopt, entry.track && entry.track->predicted});
}

void LinkedAnalysis::settle_source(bool has_relation_meta) {
  const std::vector<Detection>& objects = analysis.objects;
  ObjectSource& source = analysis.source;
  if (source == ObjectSource::inferred || (!has_relation_meta && objects.empty())) return;
  const bool was_predicted = source == ObjectSource::predicted;
  if (std::ranges::all_of(objects, &Detection::is_predicted) && (was_predicted || !objects.empty())) {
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

void LinkedAnalysis::export_to(GstBuffer* buffer) {
  if (analysis.source == ObjectSource::none && analysis.objects.empty()) return;
  links_.reserve(links_.size() + analysis.objects.size());  // The pointers below must stay valid.
  std::vector<Link*> by_object(analysis.next_id);
  for (Link& link : links_) {
    if (link.object_id >= 0) by_object.at(link.object_id) = &link;
  }
  const auto lacks_entry = [](const Link* link) { return link == nullptr || !link->has_entry; };
  const auto lacks_track = [](const Link* link, const Detection& object) {
    return object.track_id() &&
           (link == nullptr || link->track_id != object.track_id() || link->track_lost != object.is_predicted());
  };
  std::size_t to_add = 0;
  for (const Detection& object : analysis.objects) {
    const Link* link = by_object.at(object.id);
    to_add += (lacks_entry(link) ? 1 : 0) + (lacks_track(link, object) ? 1 : 0);
  }

  StandardWriter writer(buffer, analysis.frame, to_add);
  for (const Detection& object : analysis.objects) {
    Link* link = by_object.at(object.id);
    const bool is_new = link == nullptr;
    if (is_new) link = &links_.emplace_back(Link{.has_entry = false});
    if (!link->has_entry) {
      const StandardObject entry = writer.add_entry(object);
      *link = {object.id, entry.id, entry.rect, entry.label};
    }
    if (is_new) {
      writer.add_region(link->entry_id, object);
      ++known_regions_[link->label];
    }
    if (!lacks_track(link, object)) continue;
    writer.add_tracking(link->entry_id, object);
    link->track_id = object.track_id();
    link->track_lost = object.is_predicted();
  }
}

std::size_t LinkedAnalysis::follow_entries(GQuark type, gpointer data) {
  std::vector<Rect> rects(links_.size());
  std::ranges::transform(links_, rects.begin(), &Link::rect);
  const std::vector<std::optional<Rect>> moved = transform_entry_rects(rects, type, data);
  std::vector<Link> kept;
  unsigned dropped = 0;
  for (std::size_t i = 0; i < links_.size(); ++i) {
    Link link = links_[i];
    if (const std::optional<Rect>& rect = moved[i]) {
      link.rect = *rect;
      link.entry_id -= dropped;
      kept.push_back(link);
    } else {
      ++dropped;
    }
  }
  links_ = std::move(kept);
  return dropped;
}

void LinkedAnalysis::shift_entry_ids(unsigned offset) {
  for (Link& link : links_) link.entry_id += offset;
}

void LinkedAnalysis::distrust_boxes() {
  for (Link& link : links_) link.rect = {};
}

void LinkedAnalysis::append(LinkedAnalysis other) {
  std::vector<int> new_ids(other.analysis.next_id, -1);
  int id = analysis.next_id;
  for (const Detection& object : other.analysis.objects) new_ids.at(object.id) = id++;
  analysis.append(std::move(other.analysis));
  for (Link link : other.links_) {
    if (link.object_id >= 0) link.object_id = new_ids.at(link.object_id);
    links_.push_back(link);
  }
  for (const auto& [label, count] : other.known_regions_) known_regions_[label] += count;
}

}  // namespace gsttorch
