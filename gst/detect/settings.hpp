#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/regions/plan.hpp"
#include "engine/tasks/detect/options.hpp"
#include "gst/base/inference/settings.hpp"

namespace gsttorch {

struct DetectSettings : InferenceSettings {
  std::optional<float> threshold;
  std::optional<float> iou_threshold;
  int max_detections = 0;
  std::string classes;
  bool overlay = false;
  bool tiles = false;
  float tile_overlap = 0;
  std::string region;
  std::string within;
  int max_crops = 0;
  float crop_margin = 0;
  bool align = true;
  std::string decoder;
  std::string layout;

  bool operator==(const DetectSettings&) const = default;

  // InferenceElement explains these three.
  static const std::vector<Property<DetectSettings>>& properties();
  ModelSpec model_spec() const;
  bool loads_like(DetectSettings other) const;

  DetectOptions options(ClassChoice chosen, bool keep_surplus = false) const;
  // The arguments are the last values of `region` and `within` that were valid.
  RegionRules region_rules(const Region& parsed, ClassChoice parents) const;
};

}  // namespace gsttorch
