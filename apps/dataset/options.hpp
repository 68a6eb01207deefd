#pragma once

#include <string>

namespace gsttorch::app {

struct DatasetOptions {
  bool crops = false;
  bool coco = false;
  bool yolo = false;
  int val_percent = 0;
  std::string yolo_task;  // Empty for the model's own.

  bool has_labels() const { return coco || yolo; }
};

}  // namespace gsttorch::app
