#pragma once

#include <array>
#include <string>
#include <vector>

#include "engine/tasks/task.hpp"

namespace gsttorch {

// One stream's options for a classifier.
struct ClassifyOptions {
  std::string attribute;     // Empty for "class", "text" or "embedding".
  bool multi_label = false;  // The logits are independent, though the model has no sigmoid.
  bool has_labels_file = false;
};

struct ClassifyConfig : TaskConfig {
  Attribute::Kind kind = Attribute::Kind::label;
  // The names of a region's attributes, in their order. The first is the answer. A multi-label model adds one for each
  // class, whose label is one of kAbsentOrPresent.
  std::vector<std::string> names;
  bool has_independent_scores = false;
  int embedding_size = 0;
};

inline constexpr std::array kAbsentOrPresent{"no", "yes"};

}  // namespace gsttorch
