#pragma once

#include <optional>
#include <string_view>

#include "engine/core/frame.hpp"

namespace gsttorch {

struct TracedInput {
  int batch = 0;
  int channels = 0;
  Size size;
  bool bytes = false;
};

// The shape of the first tensor in an archive's traced_inputs.pkl, if it is a batch of pictures. Nothing is unpickled.
std::optional<TracedInput> traced_input(std::string_view pickle);

}  // namespace gsttorch
