#include "engine/model/description.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/resize_modes.hpp"
#include "engine/core/text.hpp"
#include "engine/labels/alphabet.hpp"
#include "engine/model/torchscript/traced_input.hpp"

namespace gsttorch {
namespace {

using Json = nlohmann::json;

constexpr int kNewestVersion = 1;

[[noreturn]] void damaged(const std::string& what) {
  throw damaged_metadata_error(what);
}

Size input_size(const Json& width, const Json& height) {
  for (const Json& side : {width, height}) {
    if (!side.is_number_integer() || side < 1 || side > kLargestInputSide) damaged("its input size is out of range");
  }
  return {width.get<int>(), height.get<int>()};
}

// `names` is indexed by the enumeration.
template <class Choice>
Choice choice_named(const auto& names, const char* key, const std::string& name) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) damaged(concat("there is no ", key, " \"", name, '"'));
  return static_cast<Choice>(found - names.begin());
}

Preprocessing described_preprocessing(const Json& input, const std::string& layout) {
  const auto channels = input.at("channels").get<std::string>();
  if (channels != "rgb" && channels != "bgr" && channels != "grey") damaged("its channels are not rgb, bgr or grey");
  const Normalisation normalisation{input.at("mean").get<Triple>(), input.at("std").get<Triple>(),
                                    input.at("pad").get<float>(), channels == "bgr"};
  if (std::ranges::min(normalisation.deviation) <= 0) damaged("its std is not positive");
  const float crop_share = input.value("crop_share", 1.0F);
  if (crop_share < kSmallestCropShare || crop_share > 1)
    damaged(concat("its crop_share is not from ", kSmallestCropShare, " to 1"));
  const char* usual_filter = layout == "detr" || layout == "rtdetr" ? "bilinear-antialiased" : "bilinear";
  return {choice_named<Resize>(kResizeNames, "resize", input.at("resize").get<std::string>()), normalisation,
          channels == "grey",
          choice_named<Interpolation>(kInterpolationNames, "interpolation", input.value("interpolation", usual_filter)),
          crop_share};
}

Description describe_gst_torch_json(const Json& keys) {
  if (const int version = keys.at("version").get<int>(); version > kNewestVersion) {
    throw Error(Error::Kind::bad_file,
                concat("The model's metadata has version ", version, ", and this plugin reads up to version ",
                       kNewestVersion, ". Update gst-torch."));
  }
  const Json& input = keys.at("input");
  const std::string task = keys.value("task", "");
  // A model without boxes needs no layout, and an embedding has no labels.
  const bool has_boxes = task != "classify" && task != "text" && task != "embed";
  const auto layout = has_boxes || keys.contains("layout") ? keys.at("layout").get<std::string>() : "";
  using Labels = std::vector<std::string>;
  return {.exporter = Exporter::gst_torch,
          .task = task,
          .layout = layout,
          .input = input_size(input.at("width"), input.at("height")),
          .preprocessing = described_preprocessing(input, layout),
          .labels = has_boxes || keys.contains("labels") ? keys.at("labels").get<Labels>() : Labels(),
          .any_size = false,
          .pytorch = keys.value("pytorch", "")};
}

// A list, or an object with the ids as its keys.
std::vector<std::string> class_names(const Json& names) {
  std::vector<std::string> labels;
  for (std::size_t id = 0; id < names.size(); ++id) {
    const Json& name = names.is_array() ? names.at(id) : names.at(std::to_string(id));
    labels.push_back(name.is_string() ? name.get<std::string>() : name.dump());
  }
  return labels;
}

Description describe_config_txt(const Json& config) {
  if (config.contains("shape")) {
    const Json& shape = config.at("shape");
    if (shape.is_null()) return {.exporter = Exporter::yolov5, .labels = class_names(config.at("names"))};
    return {.exporter = Exporter::yolov5,
            .input = input_size(shape.at(3), shape.at(2)),
            .labels = class_names(config.at("names")),
            .any_size = false,
            .channels = shape.at(1).get<int>(),
            .traced_batch = shape.at(0).get<int>()};
  }
  const Json& size = config.at("imgsz");
  return {.exporter = Exporter::ultralytics,
          .task = config.value("task", ""),
          .input = input_size(size.at(1), size.at(0)),
          .labels = class_names(config.at("names")),
          .any_size = config.value("args", Json::object()).value("dynamic", Json()) == true,
          .channels = config.value("channels", 0),
          .traced_batch = config.value("batch", 0)};
}

Description describe_extra_files(const ArchiveMetadata& metadata) {
  if (!metadata.gst_torch_json.empty()) {
    Description description = describe_gst_torch_json(Json::parse(metadata.gst_torch_json));
    description.json = metadata.gst_torch_json;
    return description;
  }
  // Other exporters may write a config.txt too.
  const Json config = Json::parse(metadata.config_txt, nullptr, false);
  // RapidOCR puts PaddleOCR's dictionary into the ONNX file.
  if (config.contains("character"))
    return {.task = "text", .labels = lines_of(config.at("character").get<std::string>())};
  if (!config.contains("names") || !(config.contains("shape") || config.contains("imgsz"))) return {};
  Description description = describe_config_txt(config);
  description.json = metadata.config_txt;
  return description;
}

}  // namespace

Description describe(const ArchiveMetadata& metadata) {
  try {
    Description description = describe_extra_files(metadata);
    description.side_files = metadata.side_files;
    if (const std::optional<TracedInput> traced = traced_input(metadata.traced_inputs)) {
      if (!description.input) description.input = traced->size;
      description.channels = traced->channels;
      description.takes_bytes = traced->bytes;
      description.traced_batch = traced->batch;
    }
    return description;
  } catch (const Json::exception& problem) {
    throw damaged_metadata_error("a value is missing or of the wrong type", problem.what());
  }
}

Error damaged_metadata_error(const std::string& what, std::string detail) {
  return {Error::Kind::bad_file, concat("The model's metadata is damaged: ", what, ". Export the model again."),
          std::move(detail)};
}

const char* name_of(Exporter exporter) {
  constexpr std::array kNames{"no known", "gst-torch", "Ultralytics", "YOLOv5"};
  return kNames.at(static_cast<std::size_t>(exporter));
}

}  // namespace gsttorch
