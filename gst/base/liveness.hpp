#pragma once

#include <optional>

#include "gst/base/owned.hpp"

namespace gsttorch {

// Whether the source that feeds this pad is live. Returns nothing if the source cannot say yet.
inline std::optional<bool> query_liveness(GstPad* sink_pad) {
  const QueryPtr query(gst_query_new_latency());
  if (gst_pad_peer_query(sink_pad, query.get()) == FALSE) return std::nullopt;
  gboolean live = FALSE;
  gst_query_parse_latency(query.get(), &live, nullptr, nullptr);
  return live != FALSE;
}

}  // namespace gsttorch
