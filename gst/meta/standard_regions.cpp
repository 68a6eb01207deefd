#include "gst/meta/standard_regions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>

#include "gst/base/owned.hpp"
#include "gst/meta/filter_geometry.hpp"
#include "gst/meta/float_bytes.hpp"
#include "gst/meta/link_pairing.hpp"

namespace gsttorch {
namespace standard_regions {
namespace {

// Consumers of regions look for the confidence and the class id in a parameter of this name.
constexpr const char* kDetection = "detection";
constexpr const char* kRotated = "rotated";
constexpr const char* kKeypoints = "keypoints";
// For an attribute whose own name cannot be a parameter's.
constexpr const char* kAttribute = "attribute";
constexpr const char* kFrameMeta = "GstTorchAttributesMeta";

static_assert(sizeof(Keypoint) == 3 * sizeof(float), "Keypoints are exported as they lie in memory");

GstStructure* detection_parameter(const Detection& object, Size frame) {
  const double width = frame.width;
  const double height = frame.height;
  // gst_structure_new() would read its arguments twice.
  GstStructure* parameter = gst_structure_new_empty(kDetection);
  // clang-format off
  gst_structure_set(parameter,
      "confidence", G_TYPE_DOUBLE, double{object.confidence},
      "label_id", G_TYPE_INT, object.class_id.value_or(-1),
      "x_min", G_TYPE_DOUBLE, object.box.left / width,
      "x_max", G_TYPE_DOUBLE, object.box.right / width,
      "y_min", G_TYPE_DOUBLE, object.box.top / height,
      "y_max", G_TYPE_DOUBLE, object.box.bottom / height,
      nullptr);
  // clang-format on
  if (object.is_predicted()) gst_structure_set(parameter, "predicted", G_TYPE_BOOLEAN, TRUE, nullptr);
  return parameter;
}

GstStructure* rotated_parameter(const RotatedBox& box) {
  GstStructure* parameter = gst_structure_new_empty(kRotated);
  // clang-format off
  gst_structure_set(parameter,
      "cx", G_TYPE_DOUBLE, double{box.centre.x},
      "cy", G_TYPE_DOUBLE, double{box.centre.y},
      "width", G_TYPE_DOUBLE, double{box.width},
      "height", G_TYPE_DOUBLE, double{box.height},
      "angle", G_TYPE_DOUBLE, double{box.angle},
      nullptr);
  // clang-format on
  return parameter;
}

GstStructure* keypoints_parameter(std::span<const Keypoint> keypoints) {
  GstStructure* parameter = gst_structure_new_empty(kKeypoints);
  const BytesPtr points(g_bytes_new(keypoints.data(), keypoints.size_bytes()));
  gst_structure_set(parameter, "points", G_TYPE_BYTES, points.get(), nullptr);
  return parameter;
}

// GstStructure takes only UTF-8.
TextPtr valid_text(const std::string& text) {
  return TextPtr(g_utf8_make_valid(text.c_str(), -1));
}

bool can_name_parameter(const std::string& name) {
  const auto is_allowed = [](char letter) {
    return g_ascii_isalnum(letter) || std::string_view("/-_.:+").find(letter) != std::string_view::npos;
  };
  return g_ascii_isalpha(name[0]) && std::ranges::all_of(name, is_allowed) && name != kDetection && name != kRotated &&
         name != kKeypoints;
}

GstStructure* attribute_parameter(const Attribute& attribute) {
  GstStructure* parameter =
      gst_structure_new_empty(can_name_parameter(attribute.name) ? attribute.name.c_str() : kAttribute);
  gst_structure_set(parameter, "name", G_TYPE_STRING, valid_text(attribute.name).get(), nullptr);
  if (attribute.kind == Attribute::Kind::skipped) {
    gst_structure_set(parameter, "skipped", G_TYPE_BOOLEAN, TRUE, nullptr);
  } else if (attribute.kind != Attribute::Kind::embedding) {
    gst_structure_set(parameter, attribute.kind == Attribute::Kind::text ? "text" : "label", G_TYPE_STRING,
                      valid_text(attribute.label).get(), "confidence", G_TYPE_DOUBLE, double{attribute.confidence},
                      nullptr);
    if (attribute.class_id) gst_structure_set(parameter, "label_id", G_TYPE_INT, *attribute.class_id, nullptr);
  } else if (attribute.embedding) {
    gst_structure_set(parameter, "embedding", G_TYPE_BYTES, shared_bytes(attribute.embedding).get(), nullptr);
  }
  return parameter;
}

float number_in(const GstStructure* parameter, const char* field, double otherwise) {
  gst_structure_get_double(parameter, field, &otherwise);
  return static_cast<float>(otherwise);
}

std::optional<int> class_id_in(const GstStructure* parameter) {
  int id = -1;
  gst_structure_get_int(parameter, "label_id", &id);
  return id >= 0 ? std::optional(id) : std::nullopt;
}

template <class Element>
std::vector<Element> array_in(const GstStructure* parameter, const char* field) {
  if (gst_structure_has_field_typed(parameter, field, G_TYPE_BYTES) == FALSE) return {};
  auto* bytes = static_cast<GBytes*>(g_value_get_boxed(gst_structure_get_value(parameter, field)));
  std::vector<Element> values(bytes != nullptr ? g_bytes_get_size(bytes) / sizeof(Element) : 0);
  if (!values.empty()) std::memcpy(values.data(), g_bytes_get_data(bytes, nullptr), values.size() * sizeof(Element));
  return values;
}

const char* attribute_name_of(const GstStructure* parameter) {
  const bool is_unnamed = gst_structure_has_name(parameter, kAttribute) != FALSE;
  const char* name = is_unnamed ? gst_structure_get_string(parameter, "name") : nullptr;
  return name != nullptr ? name : gst_structure_get_name(parameter);
}

std::optional<Attribute> attribute_in(const GstStructure* parameter) {
  Attribute attribute{.name = attribute_name_of(parameter), .confidence = number_in(parameter, "confidence", 1)};
  if (const char* label = gst_structure_get_string(parameter, "label")) {
    attribute.label = label;
    attribute.class_id = class_id_in(parameter);
  } else if (const char* text = gst_structure_get_string(parameter, "text")) {
    attribute.kind = Attribute::Kind::text;
    attribute.label = text;
  } else if (std::vector<float> values = array_in<float>(parameter, "embedding"); !values.empty()) {
    attribute.kind = Attribute::Kind::embedding;
    attribute.embedding = std::make_shared<const std::vector<float>>(std::move(values));
  } else if (gst_structure_has_field(parameter, "skipped") != FALSE) {
    return Attribute{.name = attribute.name, .kind = Attribute::Kind::skipped};
  } else {
    return std::nullopt;
  }
  return attribute;
}

void read_parameter(const GstStructure* parameter, StandardObject& object) {
  const std::string_view name = gst_structure_get_name(parameter);
  if (name == kDetection) {
    object.class_id = class_id_in(parameter);
    object.confidence = number_in(parameter, "confidence", 1);
    if (gst_structure_has_field(parameter, "predicted") != FALSE) object.track = TrackInfo{.predicted = true};
  } else if (std::optional<Attribute> attribute = attribute_in(parameter)) {
    object.attributes.push_back(std::move(*attribute));
  } else if (name == kKeypoints) {
    object.keypoints = array_in<Keypoint>(parameter, "points");
  } else if (name == kRotated) {
    const auto number = [&](const char* field) { return number_in(parameter, field, 0); };
    const RotatedBox box{{number("cx"), number("cy")}, number("width"), number("height"), number("angle")};
    if (box.width > 0 && box.height > 0 && std::isfinite(box.enclosing().area())) object.rotated = box;
  }
}

RegionMeta* next_region(GstBuffer* buffer, gpointer* state) {
  return reinterpret_cast<RegionMeta*>(
      gst_buffer_iterate_meta_filtered(buffer, state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE));
}

RegionLink identity_of(const RegionMeta& region) {
  return {.id = static_cast<unsigned>(region.id),
          .rect = {static_cast<int>(region.x), static_cast<int>(region.y), static_cast<int>(region.w),
                   static_cast<int>(region.h)},
          .label = region.roi_type};
}

StandardObject read_region(const RegionMeta& region) {
  const RegionLink identity = identity_of(region);
  StandardObject object{identity.id, identity.rect, identity.label};
  // GStreamer starts each region with the parent 0, so that one says nothing.
  if (region.parent_id > 0) object.parent_id = region.parent_id;
  for (const GList* link = region.params; link != nullptr; link = link->next) {
    read_parameter(static_cast<const GstStructure*>(link->data), object);
  }
  return object;
}

}  // namespace
}  // namespace standard_regions

RegionMeta* add_region(GstBuffer* buffer, const RegionLink& link) {
  const auto [x, y, width, height] = link.rect;
  return gst_buffer_add_video_region_of_interest_meta_id(buffer, link.label, x, y, width, height);
}

void move_region(RegionMeta* region, RegionLink& link, const Rect& rect) {
  link.rect = rect;
  region->x = rect.x;
  region->y = rect.y;
  region->w = rect.width;
  region->h = rect.height;
}

void set_region_ids(RegionMeta* region, RegionLink& link, unsigned id, unsigned parent_id) {
  link.id = id;
  region->id = static_cast<gint>(id);
  region->parent_id = static_cast<gint>(parent_id);
}

void describe_object(RegionMeta* region, RegionLink& link, const Detection& object, Size frame) {
  gst_video_region_of_interest_meta_add_param(region, standard_regions::detection_parameter(object, frame));
  if (object.rotated) {
    gst_video_region_of_interest_meta_add_param(region, standard_regions::rotated_parameter(*object.rotated));
  }
  if (!object.keypoints.empty()) {
    gst_video_region_of_interest_meta_add_param(region, standard_regions::keypoints_parameter(object.keypoints));
  }
  link.own_parameters = g_list_length(region->params) - 1;
}

void describe_attribute(RegionMeta* region, RegionLink& link, const Attribute& attribute) {
  GstStructure* parameter = standard_regions::attribute_parameter(attribute);
  for (GList* each = region->params; each != nullptr; each = each->next) {
    auto* old = static_cast<GstStructure*>(each->data);
    if (g_strcmp0(gst_structure_get_string(old, "name"), gst_structure_get_string(parameter, "name")) != 0) continue;
    gst_structure_free(old);
    each->data = parameter;
    return;
  }
  gst_video_region_of_interest_meta_add_param(region, parameter);
  ++link.own_parameters;
}

void mark_crop_skipped(RegionMeta* region) {
  if (GstStructure* parameter = gst_video_region_of_interest_meta_get_param(region, standard_regions::kDetection)) {
    gst_structure_set(parameter, "skipped", G_TYPE_BOOLEAN, TRUE, nullptr);
  }
}

void describe_frame(GstBuffer* buffer, std::span<const Attribute> attributes) {
  using standard_regions::kFrameMeta;
  // The tests link a second copy of this code.
  [[maybe_unused]] static const bool is_registered =
      gst_meta_get_info(kFrameMeta) != nullptr || gst_meta_register_custom_simple(kFrameMeta) != nullptr;
  while (GstCustomMeta* old = gst_buffer_get_custom_meta(buffer, kFrameMeta)) {
    if (gst_buffer_remove_meta(buffer, &old->meta) == FALSE) return;
  }
  GstStructure* fields = gst_custom_meta_get_structure(gst_buffer_add_custom_meta(buffer, kFrameMeta));
  for (const Attribute& attribute : attributes) {
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), standard_regions::attribute_parameter(attribute));
    gst_structure_take_value(fields, standard_regions::valid_text(attribute.name).get(), &value);
  }
}

std::vector<StandardObject> read_standard_regions(GstBuffer* buffer) {
  std::vector<StandardObject> objects;
  gpointer state = nullptr;
  while (const RegionMeta* region = standard_regions::next_region(buffer, &state)) {
    objects.push_back(standard_regions::read_region(*region));
  }
  return objects;
}

std::vector<RegionMeta*> find_regions(GstBuffer* buffer, std::span<const RegionLink> links) {
  std::vector<RegionMeta*> regions;
  std::vector<RegionLink> present;
  gpointer state = nullptr;
  while (RegionMeta* region = standard_regions::next_region(buffer, &state)) {
    regions.push_back(region);
    present.push_back(standard_regions::identity_of(*region));
  }
  LinkPairing<RegionLink, RegionLink> pairing(present, links);
  pairing.pair_by_key({.id = true, .rect = true, .label = true});
  std::vector<RegionMeta*> found(links.size());
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (const RegionLink* same = pairing.links()[i]) found[i] = regions[same - present.data()];
  }
  return found;
}

bool regions_say_more(GstBuffer* buffer, std::span<const RegionLink> known) {
  gpointer state = nullptr;
  std::size_t index = 0;
  while (const RegionMeta* region = standard_regions::next_region(buffer, &state)) {
    if (index == known.size()) return true;
    const RegionLink& link = known[index++];
    const RegionLink now = standard_regions::identity_of(*region);
    if (now.id != link.id || now.rect != link.rect || now.label != link.label) return true;
    GList* first = region->params;
    if (first != nullptr &&
        (g_list_length(first->next) != link.own_parameters ||
         gst_structure_has_name(GST_STRUCTURE(first->data), standard_regions::kDetection) == FALSE)) {
      return true;
    }
  }
  return index < known.size();
}

// Regions are rounded, clipped and dropped by other rules than entries. Each probe carries its index as its id.
void transform_region_links(std::vector<RegionLink>& links, GQuark type, gpointer data) {
  if (links.empty() || GST_META_TRANSFORM_IS_COPY(type)) return;
  const std::vector<RegionLink> before = std::exchange(links, {});
  const BufferPtr from(gst_buffer_new());
  const BufferPtr to(gst_buffer_new());
  std::optional<GstVideoMetaTransform> fallback = fallback_scaling(type, data);
  gint index = 0;
  for (const RegionLink& link : before) {
    RegionMeta* probe = add_region(from.get(), link);
    probe->id = index++;
    const GstMetaTransformFunction transform = probe->meta.info->transform_func;
    if (transform(to.get(), &probe->meta, from.get(), type, data) == FALSE && fallback) {
      transform(to.get(), &probe->meta, from.get(), gst_video_meta_transform_scale_get_quark(), &*fallback);
    }
  }
  gpointer state = nullptr;
  while (const RegionMeta* moved = standard_regions::next_region(to.get(), &state)) {
    links.emplace_back(before.at(moved->id)).rect = standard_regions::identity_of(*moved).rect;
  }
}

}  // namespace gsttorch
