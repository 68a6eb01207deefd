// Objects as GstVideoRegionOfInterestMeta. Their parameters hold what no entry has room for.
#pragma once

#include <gst/video/video.h>

#include <optional>
#include <span>
#include <vector>

#include "gst/meta/standard_metas.hpp"

namespace gsttorch {

using RegionMeta = GstVideoRegionOfInterestMeta;

// In a link, for an entry or a region that lies outside the picture.
inline constexpr int kNoObject = -1;

// A region of interest as we last saw it, which shows what has been changed since.
struct RegionLink {
  int object_id = kNoObject;
  unsigned id = 0;  // Other vendors may give all their regions one.
  Rect rect;
  GQuark label = 0;
  bool is_ours = false;
  unsigned own_parameters = 0;  // How many we have added after "detection".
  std::optional<Rect> due;  // While a filter runs, where it should put the region. It has no area if that is cut off.
};

// A region shows this id as -1.
inline constexpr unsigned kNoRegion = G_MAXUINT;

// These need a writable buffer.
RegionMeta* add_region(GstBuffer* buffer, const RegionLink& link);
void move_region(RegionMeta* region, RegionLink& link, const Rect& rect);
void set_region_ids(RegionMeta* region, RegionLink& link, unsigned id, unsigned parent_id);
// Adds the object's "detection", "rotated" and "keypoints" to a region that has no parameters.
void describe_object(RegionMeta* region, RegionLink& link, const Detection& object, Size frame);
// Replaces an earlier attribute of the same name.
void describe_attribute(RegionMeta* region, RegionLink& link, const Attribute& attribute);
void mark_crop_skipped(RegionMeta* region);
// A frame has no region, so its attributes get a custom meta. This replaces an earlier one.
void describe_frame(GstBuffer* buffer, std::span<const Attribute> attributes);

std::vector<StandardObject> read_standard_regions(GstBuffer* buffer);
// Each link's region, or null if it has been changed or removed.
std::vector<RegionMeta*> find_regions(GstBuffer* buffer, std::span<const RegionLink> links);

// False if the buffer has just these regions, in this order, and none has another vendor's attributes. This is much
// quicker than reading the regions.
bool regions_say_more(GstBuffer* buffer, std::span<const RegionLink> known);

// Does to the links what a meta transform does to their regions.
void transform_region_links(std::vector<RegionLink>& links, GQuark type, gpointer data);

}  // namespace gsttorch
