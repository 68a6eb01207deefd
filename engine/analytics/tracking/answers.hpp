// A classifier's answers stay on a track through the frames in which it does not look.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

// Another vendor's element may give every frame's attributes new names.
inline constexpr std::size_t kMaxAttributesOfTrack = 64;

// A reader that gives no text could not read it.
inline bool is_answer(const Attribute& attribute) {
  return attribute.kind == Attribute::Kind::label ||
         (attribute.kind == Attribute::Kind::text && !attribute.label.empty());
}

// Adds each earlier answer for which `attributes` has no newer one.
inline void keep_answers(const std::vector<Attribute>& earlier, std::vector<Attribute>& attributes) {
  for (const Attribute& answer : earlier) {
    if (!is_answer(answer)) continue;
    const auto newer = std::ranges::find(attributes, answer.name, &Attribute::name);
    if (newer == attributes.end()) {
      if (attributes.size() < kMaxAttributesOfTrack) attributes.push_back(answer);
    } else if (!is_answer(*newer) && newer->kind != Attribute::Kind::embedding) {
      *newer = answer;
    }
  }
}

}  // namespace gsttorch
