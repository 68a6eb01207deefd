#pragma once

#include "engine/inference/registry.hpp"
#include "engine/tasks/detect/options.hpp"
#include "gst/base/settings.hpp"

namespace gsttorch {

struct DetectSettings {
  std::string model;
  std::string labels;
  std::string device;
  int precision = 0;
  float threshold = 0;
  float iou_threshold = 0;
  int max_detections = 0;
  std::string classes;
  bool overlay = false;
  int inference_interval = 1;
  int batch_size = 0;
  int batch_timeout = 0;
  int max_latency = 0;
  int stats_interval = 0;
  std::string layout;
  std::string input_size;
  int resize = 0;
  int channels = 0;
  std::string mean;
  std::string deviation;
  float padding = 0;
  bool cuda_graph = true;
  bool optimize = true;

  static const std::vector<Property<DetectSettings>>& properties();

  bool operator==(const DetectSettings&) const = default;
  // Whether a model that was loaded with the one is as the other wants it.
  bool loads_like(DetectSettings other) const;

  // Throws Error.
  ModelRequest request() const;
  BoxLimits limits() const { return {threshold, iou_threshold, max_detections}; }
  std::optional<Clock::duration> timeout() const;
  std::optional<Clock::duration> bound() const;
};

}  // namespace gsttorch
