#include "apps/redact/hidden_objects.hpp"

#include <gst/analytics/analytics.h>
#include <gst/video/video.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "engine/render/redaction/box_motion.hpp"
#include "gst/detect/truncation_meta.hpp"

namespace gsttorch::app {
namespace {

// An object that a later model should have searched, and has not, is hidden whole.
void add_unsearched(GstBuffer* buffer, std::vector<Sighting>& boxed) {
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    auto* region = reinterpret_cast<GstVideoRegionOfInterestMeta*>(meta);
    const GstStructure* fields = gst_video_region_of_interest_meta_get_param(region, "detection");
    if (fields == nullptr || gst_structure_has_field(fields, "skipped") == FALSE) continue;
    const auto pixels = [](guint value) { return static_cast<float>(value); };
    boxed.push_back({Box::from_xywh(pixels(region->x), pixels(region->y), pixels(region->w), pixels(region->h)), 1});
  }
}

// The outline of a neighbour, or of only a part of the object, must not stand in for its box.
bool stands_in_for(const Box& outlined, const Box& box, float margin) {
  constexpr float kLeastIou = 0.6F;
  constexpr float kLeastShare = 0.95F;
  const float reach = margin * box_motion::size_of(outlined);
  return outlined.iou(box) > kLeastIou &&
         outlined.grown(reach, reach).intersection_area(box) >= kLeastShare * box.area();
}

using KindAndBox = std::pair<std::string, Sighting>;

bool is_its_best_box(const Box& outlined, const KindAndBox& own, const std::vector<KindAndBox>& all) {
  return std::ranges::none_of(all, [&](const KindAndBox& other) {
    return other.first == own.first && outlined.iou(other.second.box) > outlined.iou(own.second.box);
  });
}

}  // namespace

HiddenObjects read_hidden_objects(GstBuffer* buffer, const HiddenClasses& hidden, float margin) {
  using Shape = HiddenClasses::Rule::Shape;
  GstAnalyticsRelationMeta* relations = gst_buffer_get_analytics_relation_meta(buffer);
  if (relations == nullptr) return {};
  HiddenObjects objects{.state = is_marked_truncated(buffer) ? ExaminedFrame::State::truncated
                                                             : ExaminedFrame::State::inferred};
  std::map<std::string, std::vector<Box>> outlined_kinds;
  std::vector<KindAndBox> undecided;
  gpointer state = nullptr;
  GstAnalyticsODMtd entry{};
  while (gst_analytics_relation_meta_iterate(relations, &state, gst_analytics_od_mtd_get_mtd_type(), &entry) != FALSE) {
    const char* label = g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&entry));
    const HiddenClasses::Rule rule = hidden.rule_for(label == nullptr ? "" : label);
    Rect box;
    float confidence = 0;
    gst_analytics_od_mtd_get_location(&entry, &box.x, &box.y, &box.width, &box.height, &confidence);
    const Sighting object{box_around(box), confidence};
    if (rule.shape == Shape::box) objects.boxed.push_back(object);
    if (rule.shape == Shape::box_unless_outlined) undecided.emplace_back(rule.kind, object);
    if (rule.shape != Shape::outline) continue;
    objects.outlined.push_back(object);
    outlined_kinds[rule.kind].push_back(object.box);
  }
  for (const KindAndBox& each : undecided) {
    const auto is_its_outline = [&](const Box& outlined) { return stands_in_for(outlined, each.second.box, margin); };
    // Of two people who overlap, the later model may have found only one.
    std::vector<Box>& unused = outlined_kinds[each.first];
    const auto outline = std::ranges::find_if(unused, is_its_outline);
    if (outline != unused.end() && is_its_best_box(*outline, each, undecided)) {
      unused.erase(outline);
    } else {
      objects.boxed.push_back(each.second);
    }
  }
  add_unsearched(buffer, objects.boxed);
  return objects;
}

}  // namespace gsttorch::app
