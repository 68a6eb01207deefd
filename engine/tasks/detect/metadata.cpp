#include "engine/tasks/detect/metadata.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "engine/core/text.hpp"
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

using Json = nlohmann::json;

StatedExtras::Kind extras_of_task(const std::string& task) {
  using enum StatedExtras::Kind;
  if (task.empty() || task == "detect") return unknown;
  if (task == "segment") return masks;
  if (task == "pose") return keypoints;
  if (task == "obb") return angle;
  throw Error(Error::Kind::bad_file,
              task == "classify" ? concat("The model is a classifier, and finds no boxes. ", kGetADetector)
                                 : concat("The model's task is \"", task, "\", which gives no boxes. ", kGetADetector));
}

void read_keypoint_shape(const Json& keys, StatedExtras& extras) {
  constexpr std::int64_t kMostKeypoints = 100000;
  const Json shape = keys.value("kpt_shape", Json());
  if (shape.is_null() || extras.kind != StatedExtras::Kind::keypoints) return;
  const auto [count, values] = shape.get<std::array<std::int64_t, 2>>();
  if (count < 1 || count > kMostKeypoints || (values != 2 && values != 3))
    throw damaged_metadata_error("its kpt_shape is not a number of keypoints, and then 2 or 3");
  extras.keypoints = static_cast<int>(count);
  extras.keypoint_values = static_cast<int>(values);
}

std::optional<float> fraction_at(const Json& object, const char* key) {
  if (object.value(key, Json()).is_null()) return std::nullopt;
  const auto value = object.at(key).get<float>();
  if (value < 0 || value > 1) throw damaged_metadata_error(concat("its ", key, " is not from 0 to 1"));
  return value;
}

void read_our_keys(const Json& keys, DetectMetadata& metadata) {
  metadata.from_our_exporter = keys.value("exported", true);
  metadata.max_iou = fraction_at(keys, "nms_iou").value_or(1);
  metadata.min_threshold = fraction_at(keys, "score_threshold");
  metadata.default_threshold = fraction_at(keys, "default_threshold");
  metadata.needs_decoder = keys.value("needs_decoder", false);
  read_keypoint_shape(keys, metadata.extras);
}

void read_ultralytics_keys(const Json& keys, DetectMetadata& metadata) {
  const Json arguments = keys.value("args", Json::object());
  const bool contains_nms = arguments.value("nms", Json()) == true;
  metadata.selects_boxes = contains_nms || keys.value("end2end", Json()) == true;
  if (contains_nms) metadata.min_threshold = fraction_at(arguments, "conf");
  read_keypoint_shape(keys, metadata.extras);

  // If the file does not name its head, the shapes and values of the outputs decide.
  const Json head = keys.value("head", Json());
  if (head.is_string() && head.get<std::string>().starts_with("RTDETR")) {
    metadata.layouts = {"rtdetr-ultralytics"};
  } else if (metadata.selects_boxes) {
    metadata.layouts = {"rtdetr-ultralytics", "end2end"};
  } else {
    metadata.layouts = {"yolov8", "rtdetr-ultralytics", "end2end"};
  }
}

}  // namespace

DetectMetadata read_detect_metadata(const Description& description) {
  DetectMetadata metadata{.extras = {extras_of_task(description.task)}};
  if (!description.layout.empty()) metadata.layouts = {description.layout};
  try {
    switch (description.exporter) {
      case Exporter::gst_torch:
        read_our_keys(Json::parse(description.json), metadata);
        break;
      case Exporter::ultralytics:
        read_ultralytics_keys(Json::parse(description.json), metadata);
        break;
      case Exporter::yolov5:
        metadata.layouts = {"yolov5"};
        break;
      case Exporter::unknown:
        break;
    }
  } catch (const Json::exception& problem) {
    throw damaged_metadata_error("a value is missing or of the wrong type", problem.what());
  }
  return metadata;
}

}  // namespace gsttorch
