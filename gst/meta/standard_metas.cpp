#include "gst/meta/standard_metas.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "engine/core/view.hpp"
#include "gst/base/owned.hpp"
#include "gst/meta/float_bytes.hpp"
#include "gst/meta/newer_analytics.hpp"
#include "gst/meta/pooled_relations.hpp"
#include "gst/meta/relation_meta.hpp"

namespace gsttorch {
namespace standard_metas {
namespace {

// GLib looks each quark up under one lock, for which the streams of a crowded scene would all queue.
GQuark cached_quark(const std::string& label) {
  thread_local std::unordered_map<std::string, GQuark> known;
  const auto [found, is_new] = known.try_emplace(label);
  if (is_new) found->second = g_quark_from_string(label.c_str());
  return found->second;
}

std::optional<OrientedRect> oriented_rect_of(const Detection& object) {
  if (!object.rotated || !std::isnormal(object.rotated->angle) || newer_analytics().add_oriented == nullptr) {
    return std::nullopt;
  }
  constexpr float kFarthest = 1e6F;
  const auto whole = [](float value, float least) {
    return static_cast<int>(clamped(std::round(value), least, kFarthest));
  };
  const auto& [centre, width, height, angle] = *object.rotated;
  const int across = whole(width, 1);
  const int down = whole(height, 1);
  return OrientedRect{{whole(centre.x - static_cast<float>(across) / 2, -kFarthest),
                       whole(centre.y - static_cast<float>(down) / 2, -kFarthest), across, down},
                      angle};
}

GstAnalyticsODMtd add_box(GstAnalyticsRelationMeta* relations, const StandardObject& object) {
  GstAnalyticsODMtd entry{};
  const auto [x, y, width, height] = object.oriented ? object.oriented->rect : object.rect;
  if (object.oriented) {
    newer_analytics().add_oriented(relations, object.label, x, y, width, height, object.oriented->angle,
                                   object.confidence, &entry);
  } else {
    gst_analytics_relation_meta_add_od_mtd(relations, object.label, x, y, width, height, object.confidence, &entry);
  }
  return entry;
}

StandardObject read_box(GstAnalyticsODMtd entry) {
  StandardObject object{.id = entry.id, .label = gst_analytics_od_mtd_get_obj_type(&entry)};
  Rect& box = object.rect;
  gst_analytics_od_mtd_get_location(&entry, &box.x, &box.y, &box.width, &box.height, &object.confidence);
  if (const auto get_oriented = newer_analytics().get_oriented) {
    OrientedRect oriented;
    Rect& rect = oriented.rect;
    get_oriented(&entry, &rect.x, &rect.y, &rect.width, &rect.height, &oriented.angle, &object.confidence);
    if (std::isnormal(oriented.angle)) object.oriented = oriented;
  }
  return object;
}

// Finds the objects that entries of one type belong to. Vendors differ in the kind and the direction of the relation.
class OwnerSearch {
 public:
  explicit OwnerSearch(std::span<StandardObject> objects) : objects_(objects) {}

  // Calls `take` with one owner after another, until it returns false. Returns whether there was any.
  template <class Take>
  bool find(const GstAnalyticsMtd& entry, const Take& take) {
    bool found = false;
    // Entries come in the order of their objects, so a search from the last owner is short.
    const std::size_t start = last_;
    for (std::size_t tried = 0; tried < objects_.size(); ++tried) {
      const std::size_t index = (start + tried) % objects_.size();
      if (!are_related(entry.meta, objects_[index].id, entry.id)) continue;
      found = true;
      last_ = index;
      if (!take(objects_[index])) break;
    }
    return found;
  }

 private:
  std::span<StandardObject> objects_;
  std::size_t last_ = 0;
};

// If several trackers have related an entry to the object, the last one counts.
void read_tracks(GstAnalyticsRelationMeta* relations, std::span<StandardObject> objects) {
  OwnerSearch owners(objects);
  for (GstAnalyticsTrackingMtd entry : entries_of_type(relations, gst_analytics_tracking_mtd_get_mtd_type())) {
    guint64 id = 0;
    GstClockTime first_seen = 0;
    GstClockTime last_seen = 0;
    gboolean lost = FALSE;
    gst_analytics_tracking_mtd_get_info(&entry, &id, &first_seen, &last_seen, &lost);
    owners.find(entry, [&](StandardObject& object) {
      object.track = TrackInfo{id, first_seen, last_seen, lost != FALSE};
      return false;
    });
  }
}

// Another vendor may have one mask for the whole frame, with a region for each object.
void read_masks(GstAnalyticsRelationMeta* relations, std::span<StandardObject> objects) {
  OwnerSearch owners(objects);
  for (const GstAnalyticsMtd& entry : entries_of_type(relations, newer_analytics().mask_type())) {
    const MaskEntry mask = read_mask_entry(entry);
    owners.find(entry, [&](StandardObject& object) {
      object.mask = mask;
      return !mask.is_ours;
    });
  }
}

std::optional<Attribute> read_class(GstAnalyticsClsMtd entry) {
  std::optional<Attribute> best;
  for (gsize i = 0; i < gst_analytics_cls_mtd_get_length(&entry); ++i) {
    const float confidence = gst_analytics_cls_mtd_get_level(&entry, i);
    if (best && confidence <= best->confidence) continue;
    best = {"class", label_text(gst_analytics_cls_mtd_get_quark(&entry, i)), confidence};
  }
  return best;
}

// A tensor is an embedding if it is one row of floats.
std::optional<Attribute> read_embedding(GstAnalyticsMtd entry) {
  const TensorHead* tensor = newer_analytics().get_tensor(&entry);
  if (tensor == nullptr || tensor->data == nullptr || tensor->data_type != TensorHead::kFloat32) return std::nullopt;
  const std::span dimensions(reinterpret_cast<const gsize*>(tensor + 1), tensor->num_dims);
  if (std::ranges::count_if(dimensions, [](gsize length) { return length != 1; }) > 1) return std::nullopt;
  std::vector<float> values(gst_buffer_get_size(tensor->data) / sizeof(float));
  if (values.empty()) return std::nullopt;
  gst_buffer_extract(tensor->data, 0, values.data(), values.size() * sizeof(float));
  return Attribute{.name = tensor->id != 0 ? label_text(tensor->id) : "embedding",
                   .confidence = 1,
                   .kind = Attribute::Kind::embedding,
                   .embedding = std::make_shared<const std::vector<float>>(std::move(values))};
}

void read_attributes(GstAnalyticsRelationMeta* relations, GstAnalyticsMtdType type,
                     std::optional<Attribute> (*read)(GstAnalyticsMtd), StandardEntries& entries) {
  OwnerSearch owners(entries.objects);
  for (const GstAnalyticsMtd& entry : entries_of_type(relations, type)) {
    const std::optional<Attribute> found = read(entry);
    if (!found) continue;
    const Attribute& attribute = *found;
    const bool has_owner = owners.find(entry, [&](StandardObject& object) {
      object.attributes.push_back(attribute);
      // What is part of one object belongs to no other.
      return (gst_analytics_relation_meta_get_relation(relations, entry.id, object.id) &
              GST_ANALYTICS_REL_TYPE_IS_PART_OF) == 0;
    });
    if (!has_owner) entries.attributes.push_back(attribute);
  }
}

void relate(GstAnalyticsRelationMeta* relations, unsigned from, unsigned kinds, unsigned to) {
  kinds |= gst_analytics_relation_meta_get_relation(relations, from, to);
  gst_analytics_relation_meta_set_relation(relations, static_cast<GstAnalyticsRelTypes>(kinds), from, to);
}

}  // namespace
}  // namespace standard_metas

RotatedBox OrientedRect::as_box() const {
  const Box box = box_around(rect);
  return {{(box.left + box.right) / 2, (box.top + box.bottom) / 2}, box.width(), box.height(), angle};
}

std::string label_text(GQuark label) {
  const char* text = g_quark_to_string(label);
  return text != nullptr ? text : "";
}

// A text has no entry. A class entry holds a quark, and GLib would keep every text that was ever read.
bool has_entry_type(const Attribute& attribute) {
  if (attribute.kind != Attribute::Kind::embedding) return attribute.kind == Attribute::Kind::label;
  return newer_analytics().add_tensor != nullptr && attribute.embedding && !attribute.embedding->empty();
}

bool has_mask_entries() {
  return newer_analytics().add_mask != nullptr;
}

StandardWriter::StandardWriter(GstBuffer* buffer, Size frame, std::size_t entries_to_come)
    : frame_(frame), relations_(relations_with_room(buffer, entries_to_come)) {
  keep_relations_out_of_pool(buffer);
}

StandardObject StandardWriter::add_entry(const Detection& object) {
  return standard_metas::read_box(
      standard_metas::add_box(relations_, {.rect = rounded(object, frame_),
                                           .label = standard_metas::cached_quark(object.label),
                                           .confidence = object.confidence,
                                           .oriented = standard_metas::oriented_rect_of(object)}));
}

// GStreamer cannot change an entry. A box is plain data, though, so another's bytes can take its place.
StandardObject StandardWriter::turn_entry(unsigned entry_id, const Detection& object) {
  const BufferPtr aside(gst_buffer_new());
  StandardWriter other(aside.get(), frame_, 1);
  GstAnalyticsODMtd turned{other.add_entry(object).id, other.relations_};
  std::memcpy(gst_analytics_relation_meta_get_mtd_data(relations_, entry_id),
              gst_analytics_relation_meta_get_mtd_data(turned.meta, turned.id), gst_analytics_mtd_get_size(&turned));
  return standard_metas::read_box({entry_id, relations_});
}

void StandardWriter::add_tracking(unsigned entry_id, const Detection& object) {
  if (!object.track || !object.track->id) return;
  const TrackInfo& tracked = *object.track;
  GstAnalyticsTrackingMtd tracking{};
  gst_analytics_relation_meta_add_tracking_mtd(relations_, *object.track->id, tracked.first_seen, &tracking);
  gst_analytics_tracking_mtd_update_last_seen(&tracking, tracked.last_seen);
  if (tracked.predicted) gst_analytics_tracking_mtd_set_lost(&tracking);
  standard_metas::relate(relations_, entry_id, GST_ANALYTICS_REL_TYPE_RELATE_TO, tracking.id);
}

void StandardWriter::add_mask(unsigned entry_id, const Detection& object) {
  if (!object.mask) return;
  const unsigned mask = add_mask_entry(relations_, *object.mask, object.box, rounded(object, frame_), object.id);
  standard_metas::relate(relations_, entry_id, GST_ANALYTICS_REL_TYPE_RELATE_TO, mask);
  standard_metas::relate(relations_, mask, GST_ANALYTICS_REL_TYPE_RELATE_TO, entry_id);
}

void StandardWriter::add_attribute(std::optional<unsigned> entry_id, const Attribute& attribute) {
  GstAnalyticsMtd entry{};
  if (attribute.kind == Attribute::Kind::embedding) {
    gsize length = attribute.embedding->size();
    newer_analytics().add_tensor(relations_, standard_metas::cached_quark(attribute.name), TensorHead::kFloat32,
                                 gst_buffer_new_wrapped_bytes(shared_bytes(attribute.embedding).get()),
                                 TensorHead::kRowMajor, 1, &length, &entry);
  } else {
    gst_analytics_relation_meta_add_one_cls_mtd(relations_, attribute.confidence,
                                                standard_metas::cached_quark(attribute.label), &entry);
  }
  if (!entry_id) return;
  // objectdetectionoverlay follows RELATE_TO, and DL Streamer follows CONTAIN.
  standard_metas::relate(relations_, *entry_id, GST_ANALYTICS_REL_TYPE_RELATE_TO | GST_ANALYTICS_REL_TYPE_CONTAIN,
                         entry.id);
  standard_metas::relate(relations_, entry.id, GST_ANALYTICS_REL_TYPE_IS_PART_OF, *entry_id);
}

void StandardWriter::set_parent(unsigned entry_id, unsigned parent_entry_id) {
  standard_metas::relate(relations_, parent_entry_id, GST_ANALYTICS_REL_TYPE_CONTAIN, entry_id);
  standard_metas::relate(relations_, entry_id, GST_ANALYTICS_REL_TYPE_IS_PART_OF, parent_entry_id);
}

StandardEntries read_standard_entries(GstBuffer* buffer) {
  GstAnalyticsRelationMeta* relations = gst_buffer_get_analytics_relation_meta(buffer);
  if (relations == nullptr) return {};
  StandardEntries entries{true};
  const std::vector<GstAnalyticsODMtd> boxes = entries_of_type(relations, gst_analytics_od_mtd_get_mtd_type());
  entries.objects.reserve(boxes.size());
  for (const GstAnalyticsODMtd& box : boxes) entries.objects.push_back(standard_metas::read_box(box));
  if (boxes.size() == gst_analytics_relation_get_length(relations)) return entries;

  standard_metas::read_tracks(relations, entries.objects);
  standard_metas::read_attributes(relations, gst_analytics_cls_mtd_get_mtd_type(), standard_metas::read_class, entries);
  if (has_mask_entries()) standard_metas::read_masks(relations, entries.objects);
  if (const auto tensor_type = newer_analytics().tensor_type) {
    standard_metas::read_attributes(relations, tensor_type(), standard_metas::read_embedding, entries);
  }
  return entries;
}

std::vector<Kinship> read_kinships(GstBuffer* buffer, std::span<const StandardObject> entries) {
  GstAnalyticsRelationMeta* relations = gst_buffer_get_analytics_relation_meta(buffer);
  std::vector<Kinship> kinships;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    gpointer state = nullptr;
    GstAnalyticsODMtd other{};
    while (gst_analytics_relation_meta_get_direct_related(relations, entries[i].id, GST_ANALYTICS_REL_TYPE_ANY,
                                                          gst_analytics_od_mtd_get_mtd_type(), &state,
                                                          &other) != FALSE) {
      const auto index = static_cast<std::size_t>(std::ranges::lower_bound(entries, other.id, {}, &StandardObject::id) -
                                                  entries.begin());
      const GstAnalyticsRelTypes kinds = gst_analytics_relation_meta_get_relation(relations, entries[i].id, other.id);
      if ((kinds & GST_ANALYTICS_REL_TYPE_IS_PART_OF) != 0) kinships.push_back({i, index});
      if ((kinds & GST_ANALYTICS_REL_TYPE_CONTAIN) != 0) kinships.push_back({index, i});
    }
  }
  return kinships;
}

// GStreamer's releases round, clip and drop in different ways, so the running one is asked. Each probe entry carries
// its index as its confidence. The probes go in small groups, since a transform copies the whole N by N matrix.
std::vector<std::optional<StandardObject>> transform_entries(std::span<const StandardObject> entries, GQuark type,
                                                             gpointer data) {
  constexpr std::size_t kGroup = 32;
  if (GST_META_TRANSFORM_IS_COPY(type)) return {entries.begin(), entries.end()};
  std::vector<std::optional<StandardObject>> moved(entries.size());
  for (std::size_t first = 0; first < entries.size(); first += kGroup) {
    const std::span<const StandardObject> group = entries.subspan(first, std::min(kGroup, entries.size() - first));
    const BufferPtr from(gst_buffer_new());
    const BufferPtr to(gst_buffer_new());
    GstAnalyticsRelationMeta* relations = relations_with_room(from.get(), group.size());
    float index = 0;
    for (const StandardObject& entry : group) {
      standard_metas::add_box(relations, {.rect = entry.rect, .confidence = index++, .oriented = entry.oriented});
    }
    auto* meta = reinterpret_cast<GstMeta*>(relations);
    meta->info->transform_func(to.get(), meta, from.get(), type, data);
    for (const StandardObject& entry : read_standard_entries(to.get()).objects) {
      moved.at(first + static_cast<std::size_t>(entry.confidence)) = entry;
    }
  }
  return moved;
}

}  // namespace gsttorch
