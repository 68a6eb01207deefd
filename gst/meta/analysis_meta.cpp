#include "gst/meta/analysis_meta.hpp"

#include <gst/video/video.h>

#include <array>

#include "gst/meta/filter_geometry.hpp"
#include "gst/meta/pooled_relations.hpp"

namespace gsttorch {
namespace analysis_meta {
namespace {

struct Meta {
  GstMeta parent;
  CarriedAnalysis carried;
};

CarriedAnalysis& carried_by(GstMeta* meta) {
  return reinterpret_cast<Meta*>(meta)->carried;
}

const GstMetaInfo* info();
const GstMetaInfo* courier_info();

bool has_meta(GstBuffer* buffer, const GstMetaInfo* kind) {
  return gst_buffer_get_meta(buffer, kind->api) != nullptr;
}

void add(GstBuffer* buffer, CarriedAnalysis carried) {
  GstMeta* meta = gst_buffer_add_meta(buffer, info(), nullptr);
  if (meta == nullptr) return;
  carried_by(meta) = std::move(carried);
  // The courier comes last, so that it sees what a filter has done with the others.
  if (GstMeta* courier = gst_buffer_get_meta(buffer, courier_info()->api)) gst_buffer_remove_meta(buffer, courier);
  gst_buffer_add_meta(buffer, courier_info(), nullptr);
}

gboolean transform(GstBuffer* to, GstMeta* meta, GstBuffer* /*from*/, GQuark type, gpointer data) noexcept {
  // A filter has just copied the relation meta to a buffer of its own pool.
  keep_relations_out_of_pool(to);
  CarriedAnalysis carried = carried_by(meta);
  if (!GST_META_TRANSFORM_IS_COPY(type)) {
    const std::optional<FilterStep> step = filter_step(type, data, carried.next_scaler_adds_borders);
    if (!step) return FALSE;
    carried.placement = carried.placement.then(step->input, step->placement);
    carried.entries_misplaced = carried.entries_misplaced || step->misplaces_entries;
    carried.next_scaler_adds_borders.reset();
  }
  add(to, std::move(carried));
  return TRUE;
}

bool is_in_cuda_memory(GstBuffer* buffer) {
  return gst_buffer_n_memory(buffer) > 0 &&
         gst_memory_is_type(gst_buffer_peek_memory(buffer, 0), "gst.cuda.memory") != FALSE;
}

bool have_one_size(GstBuffer* a, GstBuffer* b) {
  const GstVideoMeta* first = gst_buffer_get_video_meta(a);
  const GstVideoMeta* second = gst_buffer_get_video_meta(b);
  return first != nullptr && second != nullptr && first->width == second->width && first->height == second->height;
}

void copy_metas(GstBuffer* to, GstBuffer* from, GType api) {
  if (gst_buffer_get_meta(to, api) != nullptr) return;
  GstMetaTransformCopy all{FALSE, 0, static_cast<gsize>(-1)};
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(from, &state, api)) {
    meta->info->transform_func(to, meta, from, _gst_meta_transform_copy, &all);
  }
}

// cudadownload and some other CUDA filters copy only metas that have no tags. The courier is such a one, and takes the
// others along. Where it arrives without them, it shows that a filter has dropped them.
gboolean transform_courier(GstBuffer* to, GstMeta* /*meta*/, GstBuffer* from, GQuark type, gpointer /*data*/) noexcept {
  if (!GST_META_TRANSFORM_IS_COPY(type)) return FALSE;
  const bool stays_on_gpu = is_in_cuda_memory(to);
  if (!has_meta(to, info()) && is_in_cuda_memory(from) && (!stays_on_gpu || have_one_size(from, to))) {
    for (const GType api : {GST_ANALYTICS_RELATION_META_API_TYPE, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE}) {
      copy_metas(to, from, api);
    }
    copy_metas(to, from, info()->api);
    // A converter on the GPU may also have mirrored the picture.
    for (CarriedAnalysis* carried : analyses_on(to)) carried->placement.known &= !stays_on_gpu;
  }
  if (!has_meta(to, courier_info())) gst_buffer_add_meta(to, courier_info(), nullptr);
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

const GstMetaInfo* register_courier() {
  if (const GstMetaInfo* known = gst_meta_get_info("GstTorchCourier")) return known;
  const auto init = [](GstMeta* /*meta*/, gpointer /*params*/, GstBuffer* /*buffer*/) -> gboolean { return TRUE; };
  std::array<const gchar*, 1> tags{};
  return gst_meta_register(gst_meta_api_type_register("GstTorchCourierAPI", tags.data()), "GstTorchCourier",
                           sizeof(GstMeta), init, nullptr, transform_courier);
}

const GstMetaInfo* info() {
  static const GstMetaInfo* const registered = register_analysis();
  return registered;
}

const GstMetaInfo* courier_info() {
  static const GstMetaInfo* const registered = register_courier();
  return registered;
}

}  // namespace
}  // namespace analysis_meta

void attach_analysis(GstBuffer* buffer, std::shared_ptr<const FrameAnalysis> analysis, Size frame) {
  using namespace analysis_meta;
  const PicturePlacement placement = PicturePlacement::whole(frame);
  if (!has_meta(buffer, info()) && has_meta(buffer, courier_info())) {
    // What an earlier detector found is gone, which is as bad as if it had not looked.
    add(buffer,
        {{std::make_shared<const FrameAnalysis>(FrameAnalysis{FrameAnalysis::Kind::skipped}), placement, true}});
  }
  add(buffer, {{std::move(analysis), placement, !has_meta(buffer, info())}});
}

std::vector<CarriedAnalysis*> analyses_on(GstBuffer* buffer) {
  std::vector<CarriedAnalysis*> all;
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &state, analysis_meta::info()->api)) {
    all.push_back(&analysis_meta::carried_by(meta));
  }
  return all;
}

std::vector<CarriedAnalysis> read_analyses(GstBuffer* buffer, Size frame) {
  std::vector<CarriedAnalysis> all;
  for (const CarriedAnalysis* carried : analyses_on(buffer)) {
    PicturePlacement& placement = all.emplace_back(*carried).placement;
    if (placement.frame != frame) placement = placement.then(frame, PicturePlacement::whole(frame));
  }
  return all;
}

}  // namespace gsttorch
