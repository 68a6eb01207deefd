#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "apps/dataset/layout.hpp"
#include "apps/dataset/scheme.hpp"

namespace gsttorch::app {

struct LabelledInput {
  PictureNames names;
  std::filesystem::path lines;  // Its file of JSON Lines.
};

// What the files that cover a whole training set are made from.
struct DatasetDescription {
  std::vector<LabelledInput> inputs;
  bool has_other_pictures = false;  // The folder of pictures also holds some that are no part of the set.
  std::vector<std::string> classes;
  LabelScheme scheme;
  std::string origin;  // One line that says that the labels are a model's.
  std::filesystem::path folder;
};

}  // namespace gsttorch::app
