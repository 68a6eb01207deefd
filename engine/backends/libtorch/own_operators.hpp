// Operators of our own, which rewritten graphs call as gsttorch::NAME.
#pragma once

#include <torch/library.h>

namespace gsttorch {

// A place to define some, for the caller to keep in a static. Never destroyed: graphs refer to them until the process
// ends.
inline torch::Library& new_own_operators() {
  return *new torch::Library(torch::Library::FRAGMENT, "gsttorch", std::nullopt, __FILE__, __LINE__);
}

}  // namespace gsttorch
