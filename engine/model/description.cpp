#include "engine/model/description.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/model/torchscript/traced_input.hpp"
#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {
namespace {

using Json = nlohmann::json;

constexpr int kNewestVersion = 1;

[[noreturn]] void refuse(const std::string& message, std::string detail = {}) {
  throw Error(Error::Kind::bad_file, message, std::move(detail));
}

[[noreturn]] void damaged(const std::string& what, std::string detail = {}) {
  refuse(concat("The model's metadata is damaged: ", what, ". Export the model again."), std::move(detail));
}

Size input_size(const Json& width, const Json& height) {
  for (const Json& side : {width, height}) {
    if (!side.is_number_integer() || side < 1 || side > kLargestInputSide) damaged("its input size is out of range");
  }
  return {width.get<int>(), height.get<int>()};
}

Resize resize_named(const std::string& name) {
  if (name == "letterbox") return Resize::letterbox;
  if (name == "letterbox-top-left") return Resize::letterbox_top_left;
  if (name != "stretch") damaged(concat("there is no resize \"", name, '"'));
  return Resize::stretch;
}

bool has_extras(const std::string& task) {
  if (task == "segment" || task == "pose") return true;
  if (task == "classify") refuse(concat("The model is a classifier, and finds no boxes. ", kGetADetector));
  if (task != "detect")
    refuse(concat("The model's task is \"", task, "\", which gives no upright boxes. ", kGetADetector));
  return false;
}

std::optional<float> fraction(const Json& notes, const char* key) {
  if (notes.value(key, Json()).is_null()) return std::nullopt;
  const auto value = notes.at(key).get<float>();
  if (value < 0 || value > 1) damaged(concat("its ", key, " is not from 0 to 1"));
  return value;
}

Description describe_own(const Json& notes) {
  if (const int version = notes.at("version").get<int>(); version > kNewestVersion) {
    refuse(concat("The model's metadata has version ", version, ", and this plugin reads up to version ",
                  kNewestVersion, ". Update gst-torch."));
  }
  const Json& input = notes.at("input");
  const auto channels = input.at("channels").get<std::string>();
  if (channels != "rgb" && channels != "bgr" && channels != "grey") damaged("its channels are not rgb, bgr or grey");
  const Normalisation normalisation{input.at("mean").get<Triple>(), input.at("std").get<Triple>(),
                                    input.at("pad").get<float>(), channels == "bgr"};
  if (std::ranges::min(normalisation.deviation) <= 0) damaged("its std is not positive");
  return {.layouts = {notes.at("layout").get<std::string>()},
          .input = input_size(input.at("width"), input.at("height")),
          .preprocessing =
              Preprocessing{resize_named(input.at("resize").get<std::string>()), normalisation, channels == "grey"},
          .labels = notes.at("labels").get<std::vector<std::string>>(),
          .any_size = false,
          .has_extras = has_extras(notes.value("task", "detect")),
          .most_iou = fraction(notes, "nms_iou").value_or(1),
          .pytorch = notes.value("pytorch", ""),
          .is_ours = true,
          .least_threshold = fraction(notes, "score_threshold")};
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

bool selects_boxes(const Json& config, const Json& arguments) {
  return config.value("end2end", Json()) == true || arguments.value("nms", Json()) == true;
}

std::vector<std::string> ultralytics_layouts(const Json& config, const Json& arguments) {
  const Json head = config.value("head", Json());
  if (head.is_string() && head.get<std::string>().starts_with("RTDETR")) return {"rtdetr-ultralytics"};
  // Files that do not name their head leave the rest to shapes and values.
  if (selects_boxes(config, arguments)) return {"rtdetr-ultralytics", "end2end"};
  return {"yolov8", "rtdetr-ultralytics", "end2end"};
}

Description describe_ultralytics(const Json& config) {
  if (config.contains("shape")) {
    const Json& shape = config.at("shape");
    return {.layouts = {"yolov5"},
            .input = input_size(shape.at(3), shape.at(2)),
            .labels = class_names(config.at("names")),
            .any_size = false,
            .channels = shape.at(1).get<int>(),
            .own_batch = shape.at(0).get<int>()};
  }
  const bool extras = has_extras(config.value("task", "detect"));
  const Json arguments = config.value("args", Json::object());
  const Json& size = config.at("imgsz");
  return {.layouts = ultralytics_layouts(config, arguments),
          .input = input_size(size.at(1), size.at(0)),
          .labels = class_names(config.at("names")),
          .any_size = arguments.value("dynamic", Json()) == true,
          .channels = config.value("channels", 0),
          .own_batch = config.value("batch", 0),
          .has_extras = extras,
          .selects_boxes = selects_boxes(config, arguments),
          .least_threshold = arguments.value("nms", Json()) == true ? fraction(arguments, "conf") : std::nullopt};
}

Description describe_extra_files(const ArchiveNotes& notes) {
  if (!notes.own.empty()) return describe_own(Json::parse(notes.own));
  // Anyone's file may be called config.txt.
  const Json config = Json::parse(notes.ultralytics, nullptr, false);
  const bool known = config.contains("names") && (config.contains("shape") || config.contains("imgsz"));
  return known ? describe_ultralytics(config) : Description{};
}

}  // namespace

Description describe(const ArchiveNotes& notes) {
  try {
    Description description = describe_extra_files(notes);
    if (const std::optional<TracedInput> traced = traced_input(notes.traced_inputs)) {
      if (!description.input) description.input = traced->size;
      description.channels = traced->channels;
      description.takes_bytes = traced->bytes;
      description.own_batch = traced->batch;
    }
    return description;
  } catch (const Json::exception& problem) {
    damaged("a value is missing or of the wrong type", problem.what());
  }
}

}  // namespace gsttorch
