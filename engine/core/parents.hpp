// Keeps the objects' `parent` ids true when objects leave a frame or get other ids.
#pragma once

#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

// Unsets each parent that is not among the objects, or that would make an object its own ancestor. The children stay.
void settle_parents(std::vector<Detection>& objects);

}  // namespace gsttorch
