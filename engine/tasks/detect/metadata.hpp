// The keys of a model's metadata that only detection understands.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/model/description.hpp"

namespace gsttorch {

// What a file says that its model gives beside boxes. Its outputs may show more.
struct StatedExtras {
  enum class Kind : std::uint8_t { unknown, masks, keypoints, angle };

  Kind kind = Kind::unknown;
  int keypoints = 0;  // Both are 0 if the file does not say.
  int keypoint_values = 0;
};

struct DetectMetadata {
  std::vector<std::string> layouts;  // The model has one of these, the likeliest first. Empty if nothing says.
  StatedExtras extras;
  bool from_our_exporter = false;          // That exporter states max_iou whenever the boxes need NMS.
  float max_iou = 1;                       // Below 1 if the boxes still need NMS, at this IoU or less.
  bool selects_boxes = false;              // Ultralytics says that the model is end-to-end, or contains NMS.
  std::optional<float> min_threshold;      // The model drops boxes that score less.
  std::optional<float> default_threshold;  // It suits the model's scores, and applies unless the user sets one.
  bool needs_decoder = false;              // The rest describes the outputs of a decoder, which is a separate file.
};

// Throws Error if the metadata is damaged, or names a task that gives no boxes.
DetectMetadata read_detect_metadata(const Description& description);

}  // namespace gsttorch
