// The GstAnalyticsRelationMeta as a whole: its size, and its state after a filter.
#pragma once

#include <gst/analytics/analytics.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/core/box.hpp"

namespace gsttorch {

// The buffer's relation meta, which it gets if it has none, with room for this many more entries.
GstAnalyticsRelationMeta* relations_with_room(GstBuffer* buffer, std::size_t entries);

std::size_t entry_count(GstBuffer* buffer);
std::vector<GstAnalyticsMtd> entries_of_type(GstAnalyticsRelationMeta* relations, GstAnalyticsMtdType type);
// In either direction, and in any way.
bool are_related(GstAnalyticsRelationMeta* relations, unsigned first, unsigned second);

// Call this once the relation meta of `from` has been transformed to `to`, with the transform's arguments. It removes
// the objects outside `visible`, which videocrop leaves, and the classes of dropped objects, which would pass for the
// frame's. It also closes the gaps, which the next copy would do unnoticed. Returns the ids in `from` of all that is
// gone, in order.
std::vector<unsigned> tidy_after_filter(GstBuffer* to, GstBuffer* from, GQuark type, gpointer data,
                                        const std::optional<Box>& visible);

}  // namespace gsttorch
