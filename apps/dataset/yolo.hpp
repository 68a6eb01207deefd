// Labels in the form of Ultralytics' YOLO.
#pragma once

#include <string>

#include "apps/dataset/description.hpp"
#include "apps/dataset/labelled_frame.hpp"

namespace gsttorch::app {

// The content of one picture's label file. It is empty if the picture has no objects.
std::string yolo_labels(const LabelledFrame& frame, const LabelScheme& scheme);

// Writes data.yaml and classes.txt. If `val_percent` is above 0, it also lists the pictures for training and
// validation.
void write_yolo_description(const DatasetDescription& dataset, int val_percent);

}  // namespace gsttorch::app
