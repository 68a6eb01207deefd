#pragma once

#include <cstdint>

namespace gsttorch {

// What an element wants of a model, or what a model gives.
enum class OutputKind : std::uint8_t {
  objects,
  attribute,  // Whichever of the next three the model gives.
  label,
  text,
  embedding,
};

}  // namespace gsttorch
