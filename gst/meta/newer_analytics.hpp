// The analytics functions that GStreamer has gained since 1.24. They are looked up in the running library, so one build
// serves every release. A function is null if the library lacks it.
#pragma once

#include <gst/analytics/analytics.h>

namespace gsttorch {

// The start of a GstTensor of 1.28. The sizes of its dimensions follow it.
struct TensorHead {
  static constexpr int kFloat32 = 11;
  static constexpr int kRowMajor = 0;

  GQuark id;
  int layout;
  int data_type;
  GstBuffer* data;
  int dims_order;
  gsize num_dims;
};

struct NewerAnalytics {
  static constexpr int kInstanceSegmentation = 1;

  // Since 1.26.
  gboolean (*add_oriented)(GstAnalyticsRelationMeta*, GQuark label, gint x, gint y, gint width, gint height,
                           gfloat angle, gfloat confidence, GstAnalyticsMtd*) = nullptr;
  gboolean (*get_oriented)(const GstAnalyticsMtd*, gint* x, gint* y, gint* width, gint* height, gfloat* angle,
                           gfloat* confidence) = nullptr;
  GstAnalyticsMtdType (*mask_type)() = nullptr;
  gboolean (*add_mask)(GstAnalyticsRelationMeta*, GstBuffer* pixels, int kind, gsize region_count, guint* region_ids,
                       gint x, gint y, guint width, guint height, GstAnalyticsMtd*) = nullptr;
  GstBuffer* (*get_mask)(const GstAnalyticsMtd*, gint* x, gint* y, guint* width, guint* height) = nullptr;

  // Since 1.28.
  GstAnalyticsMtdType (*tensor_type)() = nullptr;
  gboolean (*add_tensor)(GstAnalyticsRelationMeta*, GQuark id, int data_type, GstBuffer* data, int dims_order,
                         gsize num_dims, gsize* dims, GstAnalyticsMtd*) = nullptr;
  const TensorHead* (*get_tensor)(const GstAnalyticsMtd*) = nullptr;
};

const NewerAnalytics& newer_analytics();

}  // namespace gsttorch
