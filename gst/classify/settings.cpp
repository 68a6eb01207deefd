#include "gst/classify/settings.hpp"

#include <array>
#include <tuple>

#include "engine/core/text.hpp"
#include "engine/inference/crops.hpp"

namespace gsttorch {
namespace {

// It is indexed by the value of the enumeration below.
constexpr std::array kOutputKinds{OutputKind::attribute, OutputKind::label, OutputKind::text, OutputKind::embedding};

GType output_kind_type() {
  static constexpr std::array<GEnumValue, 5> kValues{{{0, "As the file shows it", "auto"},
                                                      {1, "The class with the best score", "class"},
                                                      {2, "A text, decoded with CTC", "text"},
                                                      {3, "The values as they are", "embedding"},
                                                      {}}};
  static const GType type = g_enum_register_static("GstTorchOutput", kValues.data());
  return type;
}

std::vector<Property<ClassifySettings>> list_classify_properties() {
  using Self = ClassifySettings;
  constexpr int kLongestTrackIntervalMs = 3600 * 1000;
  std::vector<Property<Self>> all;
  append_properties(all, model_properties("The classifier, reader of text or embedding model: an ONNX, torch.export or "
                                          "TorchScript file, or an AOTInductor package. Some are code: use only files "
                                          "that you trust"));
  all.insert(
      all.end(),
      {
          {g_param_spec_string("within", "Within",
                               "Names or ids of the classes whose crops the model sees, comma-separated; the whole "
                               "frame if unset",
                               nullptr, kWhilePlaying),
           &Self::within},
          {g_param_spec_string("attribute", "Attribute", "The name of the answer; class, text or embedding if unset",
                               nullptr, kBeforeStart),
           &Self::attribute},
          {g_param_spec_enum("output", "Output", "What the model gives", output_kind_type(), 0, kBeforeStart),
           &Self::output},
          {g_param_spec_boolean("multi-label", "Multi-label",
                                "Answer yes or no for each class, though the model does not end in a sigmoid", FALSE,
                                kBeforeStart),
           &Self::multi_label},
          {g_param_spec_int("max-crops", "Most crops",
                            "The most crops in a frame, or 0 for no limit; objects take turns if there are more", 0,
                            kLargestMaxCrops, kNoCropLimit, kWhilePlaying),
           &Self::max_crops},
          {g_param_spec_float("crop-margin", "Crop margin",
                              "What is added on each side of a crop, as a share of its width and height", 0, 2, 0,
                              kWhilePlaying),
           &Self::crop_margin},
          {g_param_spec_boolean("align", "Align", "Align crops by their object's keypoints or rotation", TRUE,
                                kWhilePlaying),
           &Self::align},
          {g_param_spec_int("track-interval", "Track interval",
                            "The milliseconds between looks at a track that is neither new nor growing; 0 for every "
                            "frame",
                            0, kLongestTrackIntervalMs, 1000, kWhilePlaying),
           &Self::track_interval},
      });
  append_properties(all, batching_properties());
  all.push_back({g_param_spec_string("decoder", "Decoder",
                                     "A small ONNX, torch.export or TorchScript model that turns the outputs of model, "
                                     "in their order, into the one to read",
                                     nullptr, kBeforeStart),
                 &Self::decoder});
  append_properties(all, preprocessing_properties());
  append_properties(all, execution_properties());
  return all;
}

}  // namespace

const std::vector<Property<ClassifySettings>>& ClassifySettings::properties() {
  static const std::vector<Property<ClassifySettings>> all = list_classify_properties();
  return all;
}

ModelSpec ClassifySettings::model_spec() const {
  ModelSpec spec = common_spec();
  spec.request.model.decoder = decoder;
  spec.request.model.output = kOutputKinds.at(output);
  spec.options = ClassifyOptions{trim_spaces(attribute), multi_label, !labels.empty()};
  return spec;
}

bool ClassifySettings::loads_like(ClassifySettings other) const {
  std::tie(other.within, other.max_crops, other.crop_margin, other.align, other.track_interval) =
      std::tie(within, max_crops, crop_margin, align, track_interval);
  return other == *this;
}

}  // namespace gsttorch
