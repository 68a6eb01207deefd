#pragma once

#include <string>
#include <vector>

#include "engine/tasks/classify/options.hpp"
#include "gst/base/inference/settings.hpp"

namespace gsttorch {

struct ClassifySettings : InferenceSettings {
  std::string within;
  std::string attribute;
  int output = 0;
  bool multi_label = false;
  int max_crops = 0;
  float crop_margin = 0;
  bool align = true;
  int track_interval = 0;
  std::string decoder;

  bool operator==(const ClassifySettings&) const = default;

  // InferenceElement explains these three.
  static const std::vector<Property<ClassifySettings>>& properties();
  ModelSpec model_spec() const;
  bool loads_like(ClassifySettings other) const;
};

}  // namespace gsttorch
