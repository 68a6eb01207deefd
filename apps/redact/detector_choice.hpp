// Chooses the classes and the threshold, which depend on the model.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "apps/model/chain.hpp"

namespace gsttorch::app {

// Loads the models, and sets each up for redaction. Throws an Error if one lacks a class that is to be hidden.
ModelChain load_detectors(const ModelList& list);

// An object is hidden, unless a later model looks within it for what to hide.
class HiddenClasses {
 public:
  struct Rule {
    enum class Shape : std::uint8_t {
      none,
      box,
      outline,
      box_unless_outlined,  // A later model may find the same object again, with an outline.
    };

    Shape shape = Shape::box;
    std::string kind;  // The name that the class has in its model. Several models may share it.
  };

  // It tells the user what will be hidden. `outlines` is --outline.
  HiddenClasses(const ModelChain& chain, bool outlines);

  Rule rule_for(std::string_view label) const;
  // For the `classes` of the torchoverlay that follows outlines. It is empty if that hides all objects.
  const std::string& list() const { return list_; }

 private:
  void hide_namesakes();

  std::map<std::string, Rule, std::less<>> rules_;
  std::string list_;
};

// Throws Error unless a model gives masks or rotated boxes.
void require_outlines(const ModelChain& chain);

}  // namespace gsttorch::app
