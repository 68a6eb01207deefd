// Parses labels files in which each line holds a class id and a name, such as "0: person".
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace gsttorch {

inline constexpr int kMaxLabels = 1000000;

// what() completes the sentence "The labels file FILE ...".
struct AmbiguousLabels : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Returns the names by class id, with an empty one for each gap. Returns nothing if the lines are plain names, such as
// "7 up". The lines must be trimmed UTF-8. `classes` is the model's class count, if known. Throws AmbiguousLabels.
std::optional<std::vector<std::string>> read_numbered_labels(const std::vector<std::string>& lines,
                                                             std::optional<int> classes);

}  // namespace gsttorch
