// Finds the boxes that overlap, in time that grows with their number and not with its square.
#pragma once

#include <functional>
#include <span>

#include "engine/core/box.hpp"

namespace gsttorch {

// Calls `visit` once with the indices of each pair that shares some area, the lower first. In a pile of many boxes of
// one size and place, only the first hundred or so are paired with the others, so list the important boxes first.
void for_overlapping_pairs(std::span<const Box> boxes, const std::function<void(int, int)>& visit);

}  // namespace gsttorch
