#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gsttorch {

// Class names from a text file with one on each line, with or without its id, or from a YOLO data.yaml; in UTF-8, or
// UTF-16 with its mark.
class LabelsFile {
 public:
  // Throws Error.
  explicit LabelsFile(std::filesystem::path path);

  // A class with no name is called by its id. Throws Error if there are not `classes` of them.
  std::vector<std::string> names(std::optional<int> classes) const;

 private:
  std::filesystem::path path_;
  bool is_yaml_ = false;
  std::vector<std::string> entries_;  // The lines, or YAML's names.
};

// That many names, with its id for a class that has none.
std::vector<std::string> one_for_each_class(std::vector<std::string> names, std::size_t classes);

}  // namespace gsttorch
