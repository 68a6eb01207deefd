#include "gst/meta/newer_analytics.hpp"

#include <dlfcn.h>

#include <cstddef>

namespace gsttorch {

#if GST_CHECK_VERSION(1, 28, 0)
static_assert(offsetof(TensorHead, data_type) == offsetof(GstTensor, data_type) &&
              offsetof(TensorHead, data) == offsetof(GstTensor, data) &&
              offsetof(TensorHead, num_dims) == offsetof(GstTensor, num_dims) &&
              sizeof(TensorHead) == offsetof(GstTensor, dims));
static_assert(TensorHead::kFloat32 == GST_TENSOR_DATA_TYPE_FLOAT32 &&
              TensorHead::kRowMajor == GST_TENSOR_DIM_ORDER_ROW_MAJOR &&
              NewerAnalytics::kInstanceSegmentation == GST_SEGMENTATION_TYPE_INSTANCE);
#endif

const NewerAnalytics& newer_analytics() {
  static const NewerAnalytics functions = [] {
    const auto find = []<class Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
    };
    NewerAnalytics found;
    find(found.add_oriented, "gst_analytics_relation_meta_add_oriented_od_mtd");
    find(found.get_oriented, "gst_analytics_od_mtd_get_oriented_location");
    find(found.mask_type, "gst_analytics_segmentation_mtd_get_mtd_type");
    find(found.add_mask, "gst_analytics_relation_meta_add_segmentation_mtd");
    find(found.get_mask, "gst_analytics_segmentation_mtd_get_mask");
    find(found.tensor_type, "gst_analytics_tensor_mtd_get_mtd_type");
    find(found.add_tensor, "gst_analytics_relation_meta_add_tensor_mtd_simple");
    find(found.get_tensor, "gst_analytics_tensor_mtd_get_tensor");
    return found;
  }();
  return functions;
}

}  // namespace gsttorch
