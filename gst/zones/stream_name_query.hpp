// torchzones asks downstream for the name that torchpublish gives the stream, so that one setting names it everywhere.
#pragma once

#include <optional>
#include <string>

#include "gst/base/owned.hpp"

namespace gsttorch {

inline constexpr const char* kStreamNameQuery = "GstTorchStreamName";

inline std::optional<std::string> query_stream_name(GstPad* source_pad) {
  const QueryPtr query(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kStreamNameQuery)));
  if (gst_pad_peer_query(source_pad, query.get()) == FALSE) return std::nullopt;
  const char* name = gst_structure_get_string(gst_query_get_structure(query.get()), "name");
  return name != nullptr ? std::optional<std::string>(name) : std::nullopt;
}

// Returns false if the query is about something else.
inline bool answer_stream_name_query(GstQuery* query, const std::string& name) {
  const GstStructure* asked = GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM ? gst_query_get_structure(query) : nullptr;
  if (asked == nullptr || gst_structure_has_name(asked, kStreamNameQuery) == FALSE) return false;
  const TextPtr valid(g_utf8_make_valid(name.c_str(), -1));
  gst_structure_set(gst_query_writable_structure(query), "name", G_TYPE_STRING, valid.get(), nullptr);
  return true;
}

}  // namespace gsttorch
