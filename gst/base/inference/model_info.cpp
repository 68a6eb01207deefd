#include "gst/base/inference/model_info.hpp"

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "engine/core/resize_modes.hpp"
#include "engine/tasks/classify/options.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch {
namespace {

class ArrayField {
 public:
  ArrayField() { g_value_init(&array_, GST_TYPE_ARRAY); }
  ~ArrayField() { g_value_unset(&array_); }
  ArrayField(const ArrayField&) = delete;
  ArrayField& operator=(const ArrayField&) = delete;

  void add(const std::string& text) { add(G_TYPE_STRING, g_value_take_string, g_utf8_make_valid(text.c_str(), -1)); }
  void add(int number) { add(G_TYPE_INT, g_value_set_int, number); }
  void add(double number) { add(G_TYPE_DOUBLE, g_value_set_double, number); }
  void store(GstStructure* fields, const char* name) const { gst_structure_set_value(fields, name, &array_); }

 private:
  template <class Setter, class Value>
  void add(GType type, Setter set, Value value) {
    GValue item = G_VALUE_INIT;
    set(g_value_init(&item, type), value);
    gst_value_array_append_and_take_value(&array_, &item);
  }

  GValue array_ = G_VALUE_INIT;
};

void store_classes(GstStructure* fields, const Vocabulary& vocabulary) {
  ArrayField labels;
  ArrayField classes;
  for (std::size_t id = 0; id < vocabulary.labels.size(); ++id) {
    labels.add(vocabulary.labels[id]);
    if (vocabulary.wanted[id] != 0) classes.add(static_cast<int>(id));
  }
  labels.store(fields, "labels");
  classes.store(fields, "classes");
}

void store_channel_values(GstStructure* fields, const char* name, const Triple& values, bool grey) {
  ArrayField array;
  for (int channel = 0; channel < (grey ? 1 : 3); ++channel) array.add(static_cast<double>(values[channel]));
  array.store(fields, name);
}

void store_results(GstStructure* fields, const LoadedModel& loaded) {
  const Task& task = *loaded.stream.model().task;
  ArrayField attributes;
  int embedding_size = 0;
  if (task.info().output != OutputKind::objects) {
    const auto config =
        std::static_pointer_cast<const ClassifyConfig>(task.configure(loaded.spec.options, loaded.stream.labels()));
    for (const std::string& name : config->names) attributes.add(name);
    embedding_size = config->embedding_size;
  }
  attributes.store(fields, "attributes");
  gst_structure_set(fields, "keypoints", G_TYPE_INT, task.info().keypoints, "embedding-size", G_TYPE_INT,
                    embedding_size, nullptr);
}

const char* source_name(bool from_property, bool from_file, const char* otherwise) {
  return from_property ? "property" : from_file ? "file" : otherwise;
}

}  // namespace

GParamSpec* model_info_spec() {
  return g_param_spec_boxed("model-info", "Model information",
                            "The classes, input and preprocessing of the loaded model; unset until it has loaded",
                            GST_TYPE_STRUCTURE, static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

GstStructure* make_model_info(const LoadedModel& loaded) {
  constexpr std::array kFormatNames{"torchscript", "aotinductor", "onnx", "torch.export"};
  const Model& model = loaded.stream.model();
  const Description& file = model.description;
  const ModelOptions& asked = loaded.spec.request.model;
  const Preprocessing& preprocessing = model.preprocessing;
  const Normalisation& values = preprocessing.normalisation;
  const bool has_metadata = file.exporter != Exporter::unknown;
  const bool sets_preprocessing =
      asked.resize || asked.interpolation || asked.channels || asked.mean || asked.deviation || asked.padding;
  // clang-format off
  GstStructure* fields = gst_structure_new("model-info",
      "format", G_TYPE_STRING, kFormatNames.at(static_cast<std::size_t>(model.format)),
      "decoder", G_TYPE_STRING, asked.decoder.c_str(),
      "exporter", G_TYPE_STRING, has_metadata ? name_of(file.exporter) : "",
      "task", G_TYPE_STRING, model.task->info().task.c_str(),
      "layout", G_TYPE_STRING, model.task->info().layout.c_str(),
      "counts-classes", G_TYPE_BOOLEAN, model.task->info().counts_classes ? TRUE : FALSE,
      "width", G_TYPE_INT, model.network->input_size().width,
      "height", G_TYPE_INT, model.network->input_size().height,
      "resize", G_TYPE_STRING, kResizeNames.at(static_cast<std::size_t>(preprocessing.resize)),
      "crop-share", G_TYPE_DOUBLE, static_cast<double>(preprocessing.crop_share),
      "interpolation", G_TYPE_STRING, kInterpolationNames.at(static_cast<std::size_t>(preprocessing.interpolation)),
      "channels", G_TYPE_STRING, preprocessing.grey ? "grey" : values.bgr ? "bgr" : "rgb",
      "pad", G_TYPE_DOUBLE, static_cast<double>(values.padding),
      "layout-source", G_TYPE_STRING, source_name(!asked.layout.empty(), has_metadata, "outputs"),
      "labels-source", G_TYPE_STRING, source_name(loaded.labels_file.has_value(), !file.labels.empty(), "none"),
      "size-source", G_TYPE_STRING, source_name(asked.input_size.has_value(), file.input.has_value(), "default"),
      "preprocessing-source", G_TYPE_STRING, source_name(sets_preprocessing, file.preprocessing.has_value(), "layout"),
      nullptr);
  // clang-format on
  if (const std::optional<float> threshold = model.task->info().default_threshold)
    gst_structure_set(fields, "default-threshold", G_TYPE_DOUBLE, static_cast<double>(*threshold), nullptr);
  constexpr std::array kOutputNames{"objects", "auto", "class", "text", "embedding"};
  const auto output = static_cast<std::size_t>(model.task->info().output);
  gst_structure_set(fields, "output", G_TYPE_STRING, kOutputNames.at(output), nullptr);
  ArrayField side_files;
  // As URIs, since a path need not be UTF-8.
  for (const std::string& path : file.side_files)
    side_files.add(TextPtr(g_filename_to_uri(path.c_str(), nullptr, nullptr)).get());
  side_files.store(fields, "side-files");
  store_results(fields, loaded);
  store_classes(fields, *loaded.stream.vocabulary());
  store_channel_values(fields, "mean", values.mean, preprocessing.grey);
  store_channel_values(fields, "std", values.deviation, preprocessing.grey);
  return fields;
}

}  // namespace gsttorch
