// What the user asked of `gst-torch redact`.
#pragma once

#include <string>

#include "apps/model/arguments.hpp"
#include "engine/render/redaction/mask_planner.hpp"

namespace gsttorch::app {

struct RedactOptions {
  ModelList models;
  std::string input;
  std::string output;
  std::string mode = "blur";
  MaskRules rules;
  bool overwrite = false;
  bool keep_damaged = false;
};

}  // namespace gsttorch::app
