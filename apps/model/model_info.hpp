// What an element says of the model that it has loaded.
#pragma once

#include <gst/gst.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch::app {

// docs/elements.md describes these fields, under `model-info` and `stats`.
struct ModelInfo {
  std::string format;
  std::string exporter;
  std::string task;
  std::string layout;

  std::vector<std::string> labels;  // The name of each class. Its index is the class id.
  std::vector<int> classes;         // The ids that are reported, in order. They are fewer with --classes.
  bool counts_classes = true;       // False if nothing says how many classes there are. `labels` is then 0 to 4095.

  int keypoints = 0;  // For each object.
  int embedding_size = 0;
  std::vector<std::string> attributes;  // The names of those that a classifier gives.

  std::optional<double> default_threshold;  // If the file states one.
  std::vector<std::filesystem::path> side_files;

  int width = 0;
  int height = 0;
  std::string resize;
  double crop_share = 1;
  std::string interpolation;
  std::string channels;
  std::vector<double> mean;
  std::vector<double> deviation;
  double padding = 0;

  std::string layout_source;
  std::string labels_source;
  std::string size_source;
  std::string preprocessing_source;

  std::string device;  // "cpu" or "cuda:N".
  std::string model_device;
  std::string device_reason;
  std::string precision;
  int batch_size = 1;
  bool cuda_graph = false;
  double planned = 0;
};

// The element must have started.
ModelInfo read_model_info(GstElement* element);

// False if all are numbers.
bool has_names(const std::vector<std::string>& labels);
// Entries for a list such as within=. A name that would not survive in a list gives way to its id.
std::vector<std::string> reported_classes(const ModelInfo& info);
// One object of each class that a detector reports, to try a ClassChoice on.
std::vector<Detection> example_objects(const ModelInfo& info);

}  // namespace gsttorch::app
