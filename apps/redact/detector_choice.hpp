// Chooses the classes and the threshold, which depend on the model.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "apps/model/chain.hpp"

namespace gsttorch::app {

// Loads the models, and sets each up for redaction. Throws an Error if one lacks a class that is to be hidden.
ModelChain load_detectors(const ModelList& list);

// An object is hidden, unless a later model looks within it for what to hide.
class HiddenClasses {
 public:
  // It tells the user what will be hidden.
  explicit HiddenClasses(const ModelChain& chain);

  bool includes(std::string_view label) const { return !searched_.contains(label); }
  // For torchoverlay's `classes`. It is empty if all objects are hidden.
  const std::string& list() const { return list_; }

 private:
  std::set<std::string, std::less<>> searched_;
  std::string list_;
};

// Throws Error unless a model gives masks or rotated boxes.
void require_outlines(const ModelChain& chain);

// Throws Error unless the model gives masks or rotated boxes.
void require_outlines(const Model& model);

}  // namespace gsttorch::app
