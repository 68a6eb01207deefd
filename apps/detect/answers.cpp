#include "apps/detect/answers.hpp"

#include <nlohmann/json.hpp>

namespace gsttorch::app {

std::vector<Answer> answers_of(const nlohmann::json& entry) {
  std::vector<Answer> answers;
  const auto attributes = entry.find("attributes");
  if (attributes == entry.end()) return answers;
  for (const auto& attribute : attributes->items()) {
    const nlohmann::json& value = attribute.value();
    const auto text = value.find(value.contains("label") ? "label" : "text");
    if (text != value.end()) answers.push_back({attribute.key(), *text, value.at("confidence")});
  }
  return answers;
}

}  // namespace gsttorch::app
