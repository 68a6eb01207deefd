#include "apps/dataset/scheme.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

using YoloTask = LabelScheme::YoloTask;

constexpr std::array<std::string_view, 4> kYoloTaskNames{"detect", "segment", "pose", "obb"};
constexpr std::array<std::string_view, 4> kYoloTaskNeeds{"boxes", "masks", "keypoints", "rotated boxes"};

YoloTask yolo_task_named(std::string_view name) {
  const auto index = static_cast<std::size_t>(std::ranges::find(kYoloTaskNames, name) - kYoloTaskNames.begin());
  return static_cast<YoloTask>(index % kYoloTaskNames.size());
}

bool gives(const ModelInfo& model, YoloTask task) {
  return task == YoloTask::pose ? model.keypoints > 0 : task == YoloTask::detect || task == yolo_task_named(model.task);
}

// A model's file does not name its keypoints, so only those of COCO's people and of faces are known.
KeypointSet keypoints_of_model(const ModelInfo& model) {
  const auto has_class = [&](const char* name) {
    return std::ranges::any_of(model.labels, [&](const std::string& label) { return fold_case(label) == name; });
  };
  if (model.keypoints == 5 && has_class("face")) {
    return {.names = {"right_eye", "left_eye", "nose", "right_mouth", "left_mouth"}, .mirrored = {1, 0, 2, 4, 3}};
  }
  KeypointSet set;
  if (model.keypoints != 17 || !has_class("person")) {
    while (std::ssize(set.names) < model.keypoints) set.names.push_back(concat(set.names.size()));
    return set;
  }
  set = {.names = {"nose"}, .mirrored = {0}};
  for (const char* part : {"eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"}) {
    const auto left = static_cast<int>(set.names.size());
    set.names.insert(set.names.end(), {concat("left_", part), concat("right_", part)});
    set.mirrored.insert(set.mirrored.end(), {left + 1, left});
  }
  set.limbs = {{0, 1}, {0, 2},  {1, 2},  {1, 3},  {2, 4},   {3, 5},   {4, 6},   {5, 6},   {5, 7},  {6, 8},
               {7, 9}, {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {12, 14}, {13, 15}, {14, 16}};
  return set;
}

}  // namespace

LabelScheme::LabelScheme(std::vector<RunDetector> detectors, const std::string& yolo_task)
    : detectors_(std::move(detectors)),
      yolo_task_(yolo_task_named(yolo_task.empty() ? detectors_.at(0).info.task : yolo_task)) {
  const auto lacking = std::ranges::find_if(detectors_, [&](const RunDetector& each) {
    return !gives(each.info, yolo_task_) ||
           (yolo_task_ == YoloTask::pose && each.info.keypoints != detectors_.front().info.keypoints);
  });
  if (lacking == detectors_.end()) return;
  if (!yolo_task.empty()) {
    throw Error(Error::Kind::bad_setting,
                concat("--yolo-task ", yolo_task, " needs ", kYoloTaskNeeds.at(static_cast<std::size_t>(yolo_task_)),
                       ", but ", lacking->name, " gives ", gives(lacking->info, yolo_task_) ? "other ones" : "none",
                       ". Leave the flag out, or give another model."));
  }
  yolo_task_ = YoloTask::detect;
}

std::string_view LabelScheme::yolo_task_name() const {
  return kYoloTaskNames.at(static_cast<std::size_t>(yolo_task_));
}

int LabelScheme::class_id(const LabelledObject& object) const {
  std::size_t first = 0;
  for (const RunDetector& detector : detectors_) {
    const std::vector<std::string>& labels = detector.info.labels;
    const bool has_class = std::cmp_less(object.class_id, labels.size()) && labels.at(object.class_id) == object.label;
    if (has_class && detector.is_within == object.has_parent) return static_cast<int>(first) + object.class_id;
    first += labels.size();
  }
  return object.class_id;
}

const ModelInfo* LabelScheme::model_of(std::size_t class_id) const {
  for (const RunDetector& detector : detectors_) {
    if (class_id < detector.info.labels.size()) return &detector.info;
    class_id -= detector.info.labels.size();
  }
  return nullptr;
}

KeypointSet LabelScheme::keypoints_of(std::size_t class_id) const {
  const ModelInfo* model = model_of(class_id);
  return model == nullptr ? KeypointSet() : keypoints_of_model(*model);
}

bool LabelScheme::has_same_shape(const LabelledObject& object) const {
  const ModelInfo* model = model_of(class_id(object));
  return model == nullptr || (std::ssize(object.keypoints) == model->keypoints &&
                              object.mask.has_value() == gives(*model, YoloTask::segment) &&
                              object.rotated.has_value() == gives(*model, YoloTask::obb));
}

bool LabelScheme::fits_yolo_row(std::size_t numbers) const {
  constexpr std::size_t kBoxNumbers = 5;
  switch (yolo_task_) {
    case YoloTask::segment:
      return numbers > kBoxNumbers;
    case YoloTask::pose:
      return numbers == kBoxNumbers + std::size_t{3} * detectors_.front().info.keypoints;
    case YoloTask::obb:
      return numbers == 9;
    default:
      return numbers == kBoxNumbers;
  }
}

}  // namespace gsttorch::app
