#include "apps/model/arguments.hpp"

#include <array>
#include <cstddef>
#include <filesystem>
#include <system_error>

namespace gsttorch::app {

const char* flag_of(ModelRole role) {
  constexpr std::array kFlags{"MODEL", "--then", "--also", "--reid"};
  return kFlags.at(static_cast<std::size_t>(role));
}

std::optional<std::string> ModelArguments::given_value(std::string_view property) const {
  std::optional<std::string> last;
  for (const auto& [name, value] : given) {
    if (name == property) last = value;
  }
  return last;
}

std::string ModelArguments::short_name() const {
  std::error_code ignored;
  return std::filesystem::is_regular_file(source, ignored) ? std::filesystem::path(source).filename().string() : source;
}

std::vector<ModelArguments> ModelList::all() const {
  std::vector<ModelArguments> models{first};
  models.insert(models.end(), later.begin(), later.end());
  std::optional<std::string> device;
  for (const ModelArguments& model : models) device = device ? device : model.given_value("device");
  for (ModelArguments& model : models) {
    if (device && !model.given_value("device")) model.given.emplace_back("device", *device);
  }
  return models;
}

}  // namespace gsttorch::app
