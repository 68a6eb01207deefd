// The classes of a training set. The first model's keep their ids.
#pragma once

#include <string>
#include <vector>

#include "apps/dataset/description.hpp"

namespace gsttorch::app {

// Training tools want a name of its own for every id up to the highest, even where the model's list has gaps or
// repeats, or is missing. Each name is one line of valid UTF-8.
std::vector<std::string> dataset_class_names(const std::vector<std::string>& of_model,
                                             const std::vector<LabelledInput>& inputs, const LabelScheme& scheme);

}  // namespace gsttorch::app
