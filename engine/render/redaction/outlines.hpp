// Redaction that follows an object's mask or rotated box.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cuda/portable/contour.hpp"
#include "engine/render/redaction/hold.hpp"

namespace gsttorch {

struct Outline {
  Contour contour;
  Box reach;  // The object's box, grown as much as its outline is.
};

// The object's mask grown by the margin, or its rotated box grown by the padding. A mask's grid is appended to
// `depths`. There is no outline unless a model saw one in this very frame. The object's box must then be hidden.
std::optional<Outline> outline_of(const Detection& object, Size frame, const RedactionRules& rules,
                                  std::vector<std::int16_t>& depths);

}  // namespace gsttorch
