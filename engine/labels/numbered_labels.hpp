// Labels files whose lines each hold an id beside the name. tools/model_export/numbered_labels.py has the same rules.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace gsttorch {

inline constexpr int kMostLabels = 1000000;

// Its text continues "The labels file FILE ...".
struct UnclearLabels : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The names by class, empty where there is none. Nothing if the lines are plain names, as "7 up" is. The lines are
// trimmed UTF-8, and `classes` is the model's count if that is known. Throws UnclearLabels.
std::optional<std::vector<std::string>> read_numbered_labels(const std::vector<std::string>& lines,
                                                             std::optional<int> classes);

}  // namespace gsttorch
