// What the classifiers say of a line, an object or an event in the JSON Lines.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace gsttorch::app {

struct Answer {
  std::string attribute;
  std::string text;  // The name of the class, or the text that was read.
  double confidence = 0;
};

// It leaves out embeddings, and what a classifier has skipped.
std::vector<Answer> answers_of(const nlohmann::json& entry);

}  // namespace gsttorch::app
