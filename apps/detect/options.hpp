// What the user asked of `gst-torch detect`.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "apps/detect/extension.hpp"
#include "apps/model/arguments.hpp"

namespace gsttorch::app {

struct DetectOptions {
  bool tracks() const {
    return track || !zones.empty() || std::ranges::count(models.later, ModelRole::reid, &ModelArguments::role) > 0;
  }
  bool annotates() const { return !out.empty() && !no_video; }

  ModelList models;
  std::vector<std::string> inputs;
  std::string out;
  std::string zones;
  bool track = false;
  bool no_video = false;
  int jobs = 0;        // 0 means automatic.
  Properties drawing;  // For torchoverlay.
  Properties camera;   // For torchcamerasrc.
  std::vector<std::shared_ptr<Extension>> extensions;
};

}  // namespace gsttorch::app
