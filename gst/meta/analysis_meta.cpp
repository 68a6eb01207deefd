#include "gst/meta/analysis_meta.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "gst/meta/filter_geometry.hpp"
#include "gst/meta/pooled_relations.hpp"
#include "gst/meta/relation_meta.hpp"

namespace gsttorch {
namespace analysis_meta {
namespace {

struct Meta {
  GstMeta parent;
  AnalysisMeta carried;
};

AnalysisMeta& carried_by(GstMeta* meta) {
  return reinterpret_cast<Meta*>(meta)->carried;
}

const GstMetaInfo* info();
const GstMetaInfo* witness_info();

bool has_meta(GstBuffer* buffer, const GstMetaInfo* kind) {
  return gst_buffer_get_meta(buffer, kind->api) != nullptr;
}

// Both metas go to the end of the buffer's list. Filters then transform ours after the relation meta, and the witness
// after all the others.
void replace(GstBuffer* buffer, AnalysisMeta carried) {
  for (const GstMetaInfo* kind : {info(), witness_info()}) {
    if (GstMeta* old = gst_buffer_get_meta(buffer, kind->api)) gst_buffer_remove_meta(buffer, old);
  }
  GstMeta* meta = gst_buffer_add_meta(buffer, info(), nullptr);
  if (meta == nullptr) return;
  carried_by(meta) = std::move(carried);
  gst_buffer_add_meta(buffer, witness_info(), nullptr);
}

// Filters transform a buffer's metas in their order.
bool entries_come_before(GstMeta* meta, GstBuffer* buffer) {
  const GstMeta* relations = gst_buffer_get_meta(buffer, GST_ANALYTICS_RELATION_META_API_TYPE);
  return relations != nullptr && gst_meta_compare_seqnum(relations, meta) < 0;
}

// A compositor puts the entries of each input behind those of the inputs before it.
unsigned first_entry_id(GstBuffer* to, GstBuffer* from, bool have_arrived, std::size_t dropped) {
  const std::size_t arrived = have_arrived ? entry_count(from) - std::min(dropped, entry_count(from)) : 0;
  return static_cast<unsigned>(entry_count(to) - std::min(arrived, entry_count(to)));
}

gboolean transform(GstBuffer* to, GstMeta* meta, GstBuffer* from, GQuark type, gpointer data) noexcept {
  // A filter has just copied the relation meta to a buffer of its own pool.
  keep_relations_out_of_pool(to);
  AnalysisMeta carried = carried_by(meta);
  const AnalysisMeta* earlier_inputs = find_analysis_meta(to);
  const bool is_copy = GST_META_TRANSFORM_IS_COPY(type);
  if (is_copy && earlier_inputs == nullptr) {
    replace(to, std::move(carried));
    return TRUE;
  }
  const std::optional<FrameTransform> step =
      is_copy ? std::nullopt : filter_transform(type, data, carried.next_scaler_adds_borders);

  const bool have_arrived =
      to != from && entries_come_before(meta, from) && gst_buffer_get_analytics_relation_meta(to) != nullptr;
  // The older transform only scales, and its entries ignore a scaler's borders.
  const std::optional<Box> visible =
      step && !GST_VIDEO_META_TRANSFORM_IS_SCALE(type) ? std::optional(step->visible) : std::nullopt;
  std::vector<unsigned> gone =
      have_arrived ? tidy_after_filter(to, from, type, data, visible) : std::vector<unsigned>();
  if (!is_copy && !step) return FALSE;

  LinkedAnalysis linked = *carried.value;
  linked.adopt_size(step ? step->input : linked.analysis.frame);
  linked.import_entries(from);
  if (to != from && visible && step->known) linked.note_due_regions(from, meta, *step);
  linked.shift_entry_ids(first_entry_id(to, from, have_arrived, linked.follow_filter(type, data, std::move(gone))));
  if (step) {
    linked.analysis.apply(*step);
    if (!step->known) linked.distrust_boxes();
    // Zones belong to a stream. They end at a compositor, and the witness brings them through any other filter.
    linked.analysis.zones.clear();
    carried.next_scaler_adds_borders.reset();
    carried.last_transform = step;
  }
  if (earlier_inputs != nullptr) {
    LinkedAnalysis all = *earlier_inputs->value;
    all.append(std::move(linked));
    linked = std::move(all);
  }
  if (to != from) linked.restore_after_filter(to, have_arrived);
  carried.value = std::make_shared<const LinkedAnalysis>(std::move(linked));
  replace(to, std::move(carried));
  return TRUE;
}

bool is_in_cuda_memory(GstBuffer* buffer) {
  return gst_buffer_n_memory(buffer) > 0 &&
         gst_memory_is_type(gst_buffer_peek_memory(buffer, 0), "gst.cuda.memory") != FALSE;
}

std::optional<Size> stored_size(GstBuffer* buffer) {
  const GstVideoMeta* video = gst_buffer_get_video_meta(buffer);
  if (video == nullptr) return std::nullopt;
  return Size{static_cast<int>(video->width), static_cast<int>(video->height)};
}

void copy_metas(GstBuffer* to, GstBuffer* from, GType api) {
  if (gst_buffer_get_meta(to, api) != nullptr) return;
  GstMetaTransformCopy all{FALSE, 0, static_cast<gsize>(-1)};
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(from, &state, api)) {
    meta->info->transform_func(to, meta, from, _gst_meta_transform_copy, &all);
  }
}

// cudaupload, cudadownload and the CUDA converters copy only the metas that have no tags. `frame` is the size that the
// analysis has.
void copy_past_cuda_filter(GstBuffer* to, GstBuffer* from, Size frame) {
  const bool ends_on_gpu = is_in_cuda_memory(to);
  const Size size = stored_size(from).value_or(frame);
  if (ends_on_gpu && stored_size(to) != size) return;
  for (const GType api : {GST_ANALYTICS_RELATION_META_API_TYPE, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE}) {
    copy_metas(to, from, api);
  }
  copy_metas(to, from, info()->api);
  AnalysisMeta* copied = find_analysis_meta(to);
  if (copied == nullptr || std::exchange(copied->is_in_upload, false) || !ends_on_gpu) return;
  // Any other filter that writes to the GPU may have mirrored the picture. That goes for another vendor's objects too.
  LinkedAnalysis linked = *copied->value;
  linked.adopt_size(size);
  linked.import_all(to);
  linked.export_to(to);
  for (CoverageEntry& entry : linked.analysis.coverage) entry.located = false;
  store_analysis(to, std::move(linked));
}

// The analysis for a frame whose metadata a filter has dropped. It has no size, since the filter did not tell it.
FrameAnalysis after_loss(const FrameAnalysis& before) {
  FrameAnalysis left{.zones = before.zones};
  const auto is_a_model = [](const CoverageEntry& entry) { return entry.kind != CoverageEntry::Kind::picture; };
  if (std::ranges::any_of(before.coverage, is_a_model)) left.coverage.push_back({.kind = CoverageEntry::Kind::lost});
  return left;
}

// The witness is an empty meta with no tags, so filters copy it even when they drop the analysis. It then saves what
// still holds.
gboolean transform_witness(GstBuffer* to, GstMeta* /*meta*/, GstBuffer* from, GQuark type, gpointer /*data*/) noexcept {
  const AnalysisMeta* source = find_analysis_meta(from);
  if (!GST_META_TRANSFORM_IS_COPY(type) || source == nullptr) return FALSE;
  keep_relations_out_of_pool(to);
  const FrameAnalysis& before = source->value->analysis;
  if (!has_meta(to, info()) && (is_in_cuda_memory(from) || is_in_cuda_memory(to))) {
    copy_past_cuda_filter(to, from, before.frame);
  }
  AnalysisMeta* target = find_analysis_meta(to);
  if (target == nullptr) {
    LinkedAnalysis left(after_loss(before));
    left.keep_frame_attributes(*source->value);
    store_analysis(to, std::move(left));
  } else if (target->value->analysis.zones.empty() && !before.zones.empty()) {
    LinkedAnalysis linked = *target->value;
    linked.analysis.zones = before.zones;
    target->value = std::make_shared<const LinkedAnalysis>(std::move(linked));
  }
  return TRUE;
}

const GstMetaInfo* register_analysis() {
  // The tests link a second copy of this code.
  if (const GstMetaInfo* known = gst_meta_get_info("GstTorchAnalysis")) return known;
  const auto init = [](GstMeta* meta, gpointer /*params*/, GstBuffer* /*buffer*/) -> gboolean {
    std::construct_at(&carried_by(meta));
    return TRUE;
  };
  const auto release = [](GstMeta* meta, GstBuffer* /*buffer*/) { std::destroy_at(&carried_by(meta)); };
  std::array<const gchar*, 4> tags{GST_META_TAG_VIDEO_STR, GST_META_TAG_VIDEO_SIZE_STR,
                                   GST_META_TAG_VIDEO_ORIENTATION_STR, nullptr};
  return gst_meta_register(gst_meta_api_type_register("GstTorchAnalysisAPI", tags.data()), "GstTorchAnalysis",
                           sizeof(Meta), init, release, transform);
}

const GstMetaInfo* register_witness() {
  if (const GstMetaInfo* known = gst_meta_get_info("GstTorchWitness")) return known;
  const auto init = [](GstMeta* /*meta*/, gpointer /*params*/, GstBuffer* /*buffer*/) -> gboolean { return TRUE; };
  std::array<const gchar*, 1> tags{};
  return gst_meta_register(gst_meta_api_type_register("GstTorchWitnessAPI", tags.data()), "GstTorchWitness",
                           sizeof(GstMeta), init, nullptr, transform_witness);
}

const GstMetaInfo* info() {
  static const GstMetaInfo* const registered = register_analysis();
  return registered;
}

const GstMetaInfo* witness_info() {
  static const GstMetaInfo* const registered = register_witness();
  return registered;
}

}  // namespace
}  // namespace analysis_meta

AnalysisMeta* find_analysis_meta(GstBuffer* buffer) {
  GstMeta* meta = gst_buffer_get_meta(buffer, analysis_meta::info()->api);
  return meta != nullptr ? &analysis_meta::carried_by(meta) : nullptr;
}

void store_analysis(GstBuffer* buffer, LinkedAnalysis value) {
  analysis_meta::replace(buffer, {std::make_shared<const LinkedAnalysis>(std::move(value))});
}

}  // namespace gsttorch
