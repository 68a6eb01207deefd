// Lets a detector learn whether its objects are hidden downstream. Each element adds its part and passes the query on.
#pragma once

#include <algorithm>
#include <chrono>

#include "gst/base/owned.hpp"

namespace gsttorch {

inline constexpr const char* kRedactionQuery = "GstTorchRedaction";

struct RedactionNeeds {
  bool surplus = false;              // The objects past max-detections.
  std::chrono::milliseconds wait{};  // A skipped frame should be bridged if inferred ones are no further apart.
  bool fragments = false;            // What the merging of tiles leaves out should be reported like any object.
};

// Null if the query is about something else.
inline GstStructure* redaction_fields(GstQuery* query) {
  const GstStructure* fields = GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM ? gst_query_get_structure(query) : nullptr;
  const bool is_ours = fields != nullptr && gst_structure_has_name(fields, kRedactionQuery) != FALSE;
  return is_ours ? gst_query_writable_structure(query) : nullptr;
}

inline RedactionNeeds query_redaction(GstPad* source_pad) {
  const QueryPtr query(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kRedactionQuery)));
  gst_pad_peer_query(source_pad, query.get());
  int wait = 0;
  const bool hidden = gst_structure_get_int(gst_query_get_structure(query.get()), "wait", &wait) != FALSE;
  const bool fragments = gst_structure_has_field(gst_query_get_structure(query.get()), "fragments") != FALSE;
  return {hidden, std::chrono::milliseconds(wait), fragments};
}

// For an application that hides what it reads from the standard metas, which do not have unreported objects.
inline void answer_as_hiding_application(GstQuery* query) {
  if (GstStructure* fields = redaction_fields(query))
    gst_structure_set(fields, "fragments", G_TYPE_BOOLEAN, TRUE, nullptr);
}

// Someone who is in view only between two inferred frames is never found. A tracker in the pipeline says that results
// may stand for the frames between, and without one those are hidden whole.
inline void answer_as_tracker(GstQuery* query) {
  if (GstStructure* fields = redaction_fields(query))
    gst_structure_set(fields, "tracked", G_TYPE_BOOLEAN, TRUE, nullptr);
}

inline void answer_as_redactor(GstQuery* query, int wait_ms) {
  GstStructure* fields = redaction_fields(query);
  if (fields == nullptr) return;
  int wait = 0;
  gst_structure_get_int(fields, "wait", &wait);
  if (gst_structure_has_field(fields, "tracked") != FALSE) wait = std::max(wait, wait_ms);
  gst_structure_set(fields, "wait", G_TYPE_INT, wait, nullptr);
}

}  // namespace gsttorch
