#include "apps/model/model_info.hpp"

#include <algorithm>
#include <memory>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/labels/class_choice.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch::app {
namespace {

// A structure that one of the element's properties holds.
class PropertyFields {
 public:
  PropertyFields(GstElement* element, const char* property) {
    GstStructure* fields = nullptr;
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), property) != nullptr) {
      g_object_get(element, property, &fields, nullptr);
    }
    fields_.reset(fields);
  }

  bool has(const char* name) const { return fields_ && gst_structure_has_field(fields_.get(), name) != FALSE; }
  std::string text(const char* name) const { return g_value_get_string(value(name)); }
  int whole_number(const char* name) const { return g_value_get_int(value(name)); }
  double number(const char* name) const { return g_value_get_double(value(name)); }
  bool flag(const char* name) const { return g_value_get_boolean(value(name)) != FALSE; }

  template <class Item, class Getter>
  std::vector<Item> array(const char* name, Getter get) const {
    const GValue* all = value(name);
    std::vector<Item> items(gst_value_array_get_size(all));
    for (guint i = 0; i < items.size(); ++i) items[i] = get(gst_value_array_get_value(all, i));
    return items;
  }

 private:
  const GValue* value(const char* name) const {
    const GValue* found = fields_ ? gst_structure_get_value(fields_.get(), name) : nullptr;
    if (found != nullptr) return found;
    throw Error(Error::Kind::bad_setting,
                concat("The element does not give the model's ", name,
                       ", so the plugin is of another release than the command. Install gst-torch again."));
  }

  std::unique_ptr<GstStructure, decltype(&gst_structure_free)> fields_{nullptr, gst_structure_free};
};

std::filesystem::path path_in_uri(const GValue* uri) {
  const TextPtr path(g_filename_from_uri(g_value_get_string(uri), nullptr, nullptr));
  return path ? path.get() : "";
}

}  // namespace

ModelInfo read_model_info(GstElement* element) {
  const PropertyFields model(element, "model-info");
  const PropertyFields stats(element, "stats");
  return {.format = model.text("format"),
          .exporter = model.text("exporter"),
          .task = model.text("task"),
          .layout = model.text("layout"),
          .labels = model.array<std::string>("labels", g_value_get_string),
          .classes = model.array<int>("classes", g_value_get_int),
          .counts_classes = model.flag("counts-classes"),
          .keypoints = model.whole_number("keypoints"),
          .embedding_size = model.whole_number("embedding-size"),
          .attributes = model.array<std::string>("attributes", g_value_get_string),
          .default_threshold =
              model.has("default-threshold") ? std::optional(model.number("default-threshold")) : std::nullopt,
          .side_files = model.array<std::filesystem::path>("side-files", path_in_uri),
          .width = model.whole_number("width"),
          .height = model.whole_number("height"),
          .resize = model.text("resize"),
          .crop_share = model.number("crop-share"),
          .interpolation = model.text("interpolation"),
          .channels = model.text("channels"),
          .mean = model.array<double>("mean", g_value_get_double),
          .deviation = model.array<double>("std", g_value_get_double),
          .padding = model.number("pad"),
          .layout_source = model.text("layout-source"),
          .labels_source = model.text("labels-source"),
          .size_source = model.text("size-source"),
          .preprocessing_source = model.text("preprocessing-source"),
          .device = stats.text("device"),
          .model_device = stats.text("model-device"),
          .device_reason = stats.text("device-reason"),
          .precision = stats.text("precision"),
          .batch_size = stats.whole_number("batch-size"),
          .cuda_graph = stats.flag("cuda-graph"),
          .planned = stats.number("planned")};
}

bool has_names(const std::vector<std::string>& labels) {
  return !std::ranges::all_of(labels, [](const std::string& label) { return parse_natural(label).has_value(); });
}

std::vector<std::string> reported_classes(const ModelInfo& info) {
  std::vector<std::string> names;
  names.reserve(info.classes.size());
  for (const int id : info.classes) {
    const std::string& label = info.labels.at(id);
    names.push_back(trim(label).empty() || mentions(label, ",") ? concat(id) : label);
  }
  return names;
}

std::vector<Detection> example_objects(const ModelInfo& info) {
  const auto vocabulary = std::make_shared<const Vocabulary>(Vocabulary{.labels = info.labels});
  std::vector<Detection> examples;
  examples.reserve(info.classes.size());
  for (const int id : info.classes)
    examples.push_back({.label = info.labels.at(id), .class_id = id, .vocabulary = vocabulary});
  return examples;
}

}  // namespace gsttorch::app
