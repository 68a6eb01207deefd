// What a training set's labels mean: the numbering of its classes, the form of YOLO's rows, and the keypoints.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "apps/dataset/labelled_frame.hpp"
#include "apps/detect/extension.hpp"

namespace gsttorch::app {

struct KeypointSet {
  std::vector<std::string> names;
  std::vector<int> mirrored;  // What each keypoint becomes in a mirror. It is empty if that is not known.
  std::vector<std::array<int, 2>> limbs;
};

class LabelScheme {
 public:
  enum class YoloTask : std::uint8_t { detect, segment, pose, obb };

  LabelScheme() = default;
  // `yolo_task` is that of --yolo-task, or empty for the models' own. Throws an Error if a model cannot give it.
  LabelScheme(std::vector<RunDetector> detectors, const std::string& yolo_task);

  YoloTask yolo_task() const { return yolo_task_; }
  std::string_view yolo_task_name() const;
  // The classes of each detector follow those of the one before.
  int class_id(const LabelledObject& object) const;
  // It has no names if that class has no keypoints.
  KeypointSet keypoints_of(std::size_t class_id) const;

  // Whether an object from an earlier run has what this run's models give for its class.
  bool has_same_shape(const LabelledObject& object) const;
  // Whether a row of a YOLO label file may have this many numbers.
  bool fits_yolo_row(std::size_t numbers) const;

 private:
  const ModelInfo* model_of(std::size_t class_id) const;

  std::vector<RunDetector> detectors_;
  YoloTask yolo_task_ = YoloTask::detect;
};

}  // namespace gsttorch::app
