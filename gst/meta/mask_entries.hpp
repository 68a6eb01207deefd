// Masks as GstAnalyticsSegmentationMtd. These functions need GStreamer 1.26, which newer_analytics() tells.
#pragma once

#include <gst/analytics/analytics.h>

#include <optional>

#include "engine/core/mask.hpp"

namespace gsttorch {

struct MaskEntry {
  GstBuffer* pixels = nullptr;  // It lives as long as the relation meta.
  Rect place;
  bool is_ours = false;
};

// Adds the part of the mask that lies in `box`, over `place`, and returns the entry's id. The pixels are computed when
// they are first mapped. Objects with different numbers get different values, which overlays turn into colours.
unsigned add_mask_entry(GstAnalyticsRelationMeta* relations, const Mask& mask, const Box& box, const Rect& place,
                        int number);

MaskEntry read_mask_entry(const GstAnalyticsMtd& entry);

// Of the entry's regions, the one that fills most of the box. Empty if the entry is malformed or misses the box.
std::optional<Mask> mask_from(const MaskEntry& entry, const Box& box);

// GStreamer 1.28.3 keeps a reference to the pixels of each mask that a filter drops, so videoflip would leak them all.
// This releases it, if the running GStreamer does so. Call it once for an entry that this transform has dropped.
void release_dropped_mask(const MaskEntry& entry, GQuark type, gpointer data);

}  // namespace gsttorch
