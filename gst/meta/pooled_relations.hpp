#pragma once

#include <gst/analytics/analytics.h>

#include <atomic>

namespace gsttorch {

// GStreamer leaves a relation meta, emptied, on a buffer that returns to its pool. A skipped frame in that buffer would
// then pass for an inferred one with nothing in it. This has the meta removed with all the others.
inline void keep_relations_out_of_pool(GstBuffer* buffer) {
  GstAnalyticsRelationMeta* relations = gst_buffer_get_analytics_relation_meta(buffer);
  if (relations == nullptr) return;
  // Branches of a tee share the buffer.
  const std::atomic_ref flags(GST_META_FLAGS(relations));
  const GstMetaFlags before = flags.load();
  if ((before & GST_META_FLAG_POOLED) != 0) flags.store(static_cast<GstMetaFlags>(before & ~GST_META_FLAG_POOLED));
}

}  // namespace gsttorch
