#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gsttorch {

// Reads class names from a YOLO data.yaml, or from a text file with one name on each line, with or without its id. The
// file is UTF-8, or UTF-16 with a byte order mark. The exporter uses this reader too, through tools/read_labels.cpp.
class LabelsFile {
 public:
  // Throws Error. Messages name `option` as the setting that gave the path.
  explicit LabelsFile(std::filesystem::path path, std::string_view option = "labels=");

  // Returns the names in the order of their ids. A class without a name gets its id as its name. `classes` is the
  // model's class count, if known. Throws Error if the file has another count.
  std::vector<std::string> names(std::optional<int> classes) const;

  // Returns the alphabet of a reader with `count` outputs, as complete_alphabet() does. Spaces are kept, and no number
  // is taken for an id. Throws Error.
  std::vector<std::string> symbols(int count) const;

 private:
  std::filesystem::path path_;
  bool is_yaml_ = false;
  std::vector<std::string> entries_;  // The lines of a text file, or the names in a YAML file. They are not trimmed.
};

// Resizes the list to `classes` names. A class without a name gets its id as its name.
std::vector<std::string> one_for_each_class(std::vector<std::string> names, std::size_t classes);

}  // namespace gsttorch
