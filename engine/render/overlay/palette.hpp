// The colour of each object.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/core/frame.hpp"
#include "engine/labels/class_choice.hpp"

namespace gsttorch {

// Reads a CSS name, "#f80", "#ff8800", "ff8800", "0xff8800" or "rgb(255, 136, 0)", as RGB to 255. Throws Error.
Triple parse_colour(std::string_view text);

class Palette {
 public:
  Palette() = default;
  // The value of `colors`: a list of "class" or "track", of colours to take in turn, and of "CLASS=COLOUR".
  // Throws Error.
  explicit Palette(std::string_view list);

  // `parent` is null unless the object is a child.
  Triple colour_of(const Detection& object, const Detection* parent) const;

  // The classes that have a colour of their own.
  ClassChoice named_classes() const;

 private:
  struct ClassColour {
    std::string name;
    ClassChoice choice;
    Triple colour;
  };

  bool by_track_ = false;
  std::vector<Triple> in_turn_;
  std::vector<ClassColour> by_name_;
};

}  // namespace gsttorch
