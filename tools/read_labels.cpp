// read-labels gives the exporter the plugin's reader for labels files. An error goes to standard error as one line.
//
//   read-labels check FILE            Reports the mistakes that show without the model's class count.
//   read-labels print FILE [CLASSES]  Prints the names as a JSON list.
#include <cstdlib>
#include <exception>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/core/text.hpp"
#include "engine/labels/labels_file.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string_view> arguments(argv, argv + argc);
  const std::optional<int> classes = argc == 4 ? gsttorch::parse_natural(arguments[3]) : std::nullopt;
  const bool check = argc == 3 && arguments[1] == "check";
  const bool print = (argc == 3 || classes) && arguments[1] == "print";
  if (!check && !print) {
    std::cerr << "Usage: read-labels check FILE, or read-labels print FILE [CLASSES]\n";
    return EXIT_FAILURE;
  }
  const gsttorch::LabelsFile file(arguments[2], "--labels");
  if (print) std::cout << nlohmann::json(file.names(classes)) << '\n';
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
