#include "gst/meta/relation_meta.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "gst/base/owned.hpp"
#include "gst/meta/mask_entries.hpp"
#include "gst/meta/newer_analytics.hpp"
#include "gst/meta/pooled_relations.hpp"

namespace gsttorch {
namespace relation_meta {
namespace {

constexpr GstMetaTransformCopy kWholeBuffer{FALSE, 0, static_cast<gsize>(-1)};

GstAnalyticsRelationMeta* add_relations(GstBuffer* buffer, std::size_t entries) {
  constexpr std::size_t kEntryBytes = 96;
  GstAnalyticsRelationMetaInitParams room{entries + 1, (entries + 1) * kEntryBytes};
  return gst_buffer_add_analytics_relation_meta_full(buffer, &room);
}

void copy_relations(GstBuffer* to, GstBuffer* from) {
  GstMeta* meta = gst_buffer_get_meta(from, GST_ANALYTICS_RELATION_META_API_TYPE);
  GstMetaTransformCopy all = kWholeBuffer;
  meta->info->transform_func(to, meta, from, _gst_meta_transform_copy, &all);
}

// Empty for the gap that a dropped entry leaves.
std::optional<GstAnalyticsMtd> entry_at(GstAnalyticsRelationMeta* relations, std::size_t id) {
  GstAnalyticsMtd entry{};
  const gboolean is_there =
      gst_analytics_relation_meta_get_mtd(relations, static_cast<guint>(id), GST_ANALYTICS_MTD_TYPE_ANY, &entry);
  return is_there != FALSE ? std::optional(entry) : std::nullopt;
}

std::vector<GstAnalyticsMtd> all_entries(GstAnalyticsRelationMeta* relations) {
  std::vector<GstAnalyticsMtd> entries;
  for (std::size_t id = 0; id < gst_analytics_relation_get_length(relations); ++id) {
    if (const std::optional<GstAnalyticsMtd> entry = entry_at(relations, id)) entries.push_back(*entry);
  }
  return entries;
}

// Copies an entry of any type, as GStreamer's own copy does.
void copy_entry(GstBuffer* to, GstBuffer* from, GstAnalyticsMtd entry) {
  // An entry's type is the address of its functions.
  const auto* functions = reinterpret_cast<const GstAnalyticsMtdImpl*>(gst_analytics_mtd_get_mtd_type(&entry));
  const gsize size = gst_analytics_mtd_get_size(&entry);
  GstAnalyticsMtd copy{};
  std::memcpy(gst_analytics_relation_meta_add_mtd(gst_buffer_get_analytics_relation_meta(to), functions, size, &copy),
              gst_analytics_relation_meta_get_mtd_data(entry.meta, entry.id), size);
  GstMetaTransformCopy all = kWholeBuffer;
  if (functions->mtd_meta_transform != nullptr) {
    functions->mtd_meta_transform(to, &copy, from, _gst_meta_transform_copy, &all);
  }
}

void copy_entries(GstBuffer* to, GstBuffer* from, std::span<const GstAnalyticsMtd> entries) {
  GstAnalyticsRelationMeta* relations = add_relations(to, entries.size());
  for (const GstAnalyticsMtd& entry : entries) copy_entry(to, from, entry);
  for (guint first = 0; first < entries.size(); ++first) {
    const GstAnalyticsMtd& old = entries[first];
    gpointer state = nullptr;
    GstAnalyticsMtd other{};
    while (gst_analytics_relation_meta_get_direct_related(old.meta, old.id, GST_ANALYTICS_REL_TYPE_ANY,
                                                          GST_ANALYTICS_MTD_TYPE_ANY, &state, &other) != FALSE) {
      const auto second = std::ranges::lower_bound(entries, other.id, {}, &GstAnalyticsMtd::id);
      if (second == entries.end() || second->id != other.id) continue;
      gst_analytics_relation_meta_set_relation(relations,
                                               gst_analytics_relation_meta_get_relation(old.meta, old.id, other.id),
                                               first, static_cast<guint>(second - entries.begin()));
    }
  }
}

// GStreamer cannot remove an entry, so the meta is replaced.
void keep_only(GstBuffer* buffer, std::span<const GstAnalyticsMtd> kept) {
  const BufferPtr aside(gst_buffer_new());
  copy_entries(aside.get(), buffer, kept);
  if (gst_buffer_remove_meta(buffer, gst_buffer_get_meta(buffer, GST_ANALYTICS_RELATION_META_API_TYPE)) == FALSE)
    return;
  copy_entries(buffer, aside.get(), all_entries(gst_buffer_get_analytics_relation_meta(aside.get())));
  keep_relations_out_of_pool(buffer);
}

// An entry of a filter's input, and what has become of it.
struct Passage {
  GstAnalyticsMtd sent;
  std::optional<GstAnalyticsMtd> arrived;

  bool is_of_type(GstAnalyticsMtdType type) const {
    GstAnalyticsMtd entry = sent;
    return gst_analytics_mtd_get_mtd_type(&entry) == type;
  }
};

// The entries of the input are the last of the output. Empty if they are not.
std::vector<Passage> find_passages(GstAnalyticsRelationMeta* output, GstAnalyticsRelationMeta* input) {
  const std::vector<GstAnalyticsMtd> sent = all_entries(input);
  const std::size_t length = gst_analytics_relation_get_length(output);
  if (length < sent.size()) return {};
  std::vector<Passage> passages;
  passages.reserve(sent.size());
  for (const GstAnalyticsMtd& entry : sent) {
    std::optional<GstAnalyticsMtd> arrived = entry_at(output, length - sent.size() + passages.size());
    passages.push_back({entry, arrived});
    if (arrived && !passages.back().is_of_type(gst_analytics_mtd_get_mtd_type(&*arrived))) return {};
  }
  return passages;
}

void drop_hidden_objects(std::vector<Passage>& passages, const Box& visible) {
  for (Passage& each : passages) {
    if (!each.arrived || !each.is_of_type(gst_analytics_od_mtd_get_mtd_type())) continue;
    Rect rect;
    float confidence = 0;
    gst_analytics_od_mtd_get_location(&*each.arrived, &rect.x, &rect.y, &rect.width, &rect.height, &confidence);
    // A scaler may round a small box down to nothing, and that one still shows.
    rect.width = std::max(rect.width, 1);
    rect.height = std::max(rect.height, 1);
    if (box_around(rect).intersection_area(visible) <= 0) each.arrived.reset();
  }
}

void drop_orphans(std::vector<Passage>& passages) {
  std::vector<unsigned> kept_objects;
  std::vector<unsigned> dropped_objects;
  for (const Passage& each : passages) {
    if (each.is_of_type(gst_analytics_od_mtd_get_mtd_type())) {
      (each.arrived ? kept_objects : dropped_objects).push_back(each.sent.id);
    }
  }
  for (Passage& each : passages) {
    if (each.is_of_type(gst_analytics_od_mtd_get_mtd_type())) continue;
    const auto owns = [&](unsigned object) { return are_related(each.sent.meta, object, each.sent.id); };
    if (std::ranges::any_of(dropped_objects, owns) && std::ranges::none_of(kept_objects, owns)) each.arrived.reset();
  }
}

}  // namespace
}  // namespace relation_meta

// A relation meta regrows its N by N matrix in steps of its first size. So it is made at its full size, and one that is
// far too small is replaced.
GstAnalyticsRelationMeta* relations_with_room(GstBuffer* buffer, std::size_t entries) {
  constexpr std::size_t kFewEntries = 32;
  GstAnalyticsRelationMeta* relations = gst_buffer_get_analytics_relation_meta(buffer);
  if (relations == nullptr) return relation_meta::add_relations(buffer, entries);
  const std::size_t present = gst_analytics_relation_get_length(relations);
  if (entries <= std::max(kFewEntries, 2 * present)) return relations;
  const BufferPtr aside(gst_buffer_new());
  if (present > 0) relation_meta::copy_relations(aside.get(), buffer);
  if (gst_buffer_remove_meta(buffer, reinterpret_cast<GstMeta*>(relations)) == FALSE) return relations;
  relations = relation_meta::add_relations(buffer, present + entries);
  if (present > 0) relation_meta::copy_relations(buffer, aside.get());
  return relations;
}

std::size_t entry_count(GstBuffer* buffer) {
  GstAnalyticsRelationMeta* relations = gst_buffer_get_analytics_relation_meta(buffer);
  return relations != nullptr ? gst_analytics_relation_get_length(relations) : 0;
}

std::vector<GstAnalyticsMtd> entries_of_type(GstAnalyticsRelationMeta* relations, GstAnalyticsMtdType type) {
  std::vector<GstAnalyticsMtd> entries;
  gpointer state = nullptr;
  GstAnalyticsMtd entry{};
  while (gst_analytics_relation_meta_iterate(relations, &state, type, &entry) != FALSE) entries.push_back(entry);
  return entries;
}

bool are_related(GstAnalyticsRelationMeta* relations, unsigned first, unsigned second) {
  return gst_analytics_relation_meta_get_relation(relations, first, second) != GST_ANALYTICS_REL_TYPE_NONE ||
         gst_analytics_relation_meta_get_relation(relations, second, first) != GST_ANALYTICS_REL_TYPE_NONE;
}

std::vector<unsigned> tidy_after_filter(GstBuffer* to, GstBuffer* from, GQuark type, gpointer data,
                                        const std::optional<Box>& visible) {
  using relation_meta::Passage;
  GstAnalyticsRelationMeta* input = gst_buffer_get_analytics_relation_meta(from);
  GstAnalyticsRelationMeta* output = gst_buffer_get_analytics_relation_meta(to);
  if (input == nullptr || output == nullptr || input == output) return {};
  std::vector<Passage> passages = relation_meta::find_passages(output, input);
  for (const Passage& each : passages) {
    if (!each.arrived && newer_analytics().mask_type != nullptr && each.is_of_type(newer_analytics().mask_type())) {
      release_dropped_mask(read_mask_entry(each.sent), type, data);
    }
  }
  if (visible) relation_meta::drop_hidden_objects(passages, *visible);
  if (std::ranges::all_of(passages, [](const Passage& each) { return each.arrived.has_value(); })) return {};

  relation_meta::drop_orphans(passages);
  const std::size_t earlier = gst_analytics_relation_get_length(output) - passages.size();
  std::vector<GstAnalyticsMtd> kept = relation_meta::all_entries(output);
  std::erase_if(kept, [&](const GstAnalyticsMtd& entry) { return entry.id >= earlier; });
  std::vector<unsigned> gone;
  for (const Passage& each : passages) {
    if (each.arrived) {
      kept.push_back(*each.arrived);
    } else {
      gone.push_back(each.sent.id);
    }
  }
  relation_meta::keep_only(to, kept);
  return gone;
}

}  // namespace gsttorch
