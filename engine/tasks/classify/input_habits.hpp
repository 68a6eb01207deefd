// The input that a classifier most likely wants, if its file does not say.
#pragma once

#include <string_view>
#include <vector>

#include "engine/model/model.hpp"
#include "engine/tasks/classify/readout.hpp"

namespace gsttorch {

struct InputHabit {
  std::string_view layout;  // The family's name, for `stats` and `model-info`.
  Preprocessing preprocessing;
};

// What is assumed until the model has run.
InputHabit first_input_habit(const Description& description);
InputHabit input_habit_of(const Description& description, const ProbeRun& run, OutputKind output);

// The sizes to try, the likeliest first. A side of `fixed` is 0 if the model leaves it free.
std::vector<Size> usual_classifier_sizes(OutputKind wanted, Size fixed);

// Some models run at a size that they were not trained for, and then give nonsense.
bool has_usual_classifier_size(const Model& model);

}  // namespace gsttorch
