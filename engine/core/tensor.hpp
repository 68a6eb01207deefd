#pragma once

#include <cstdint>
#include <vector>

#include "engine/core/space.hpp"

namespace gsttorch {

using Shape = std::vector<std::int64_t>;

struct PlainTensor {
  Shape shape;
  std::vector<float> values;
};

// Where each of a network's outputs begins.
template <Space S>
using Outputs = std::vector<Pointer<const float, S>>;

}  // namespace gsttorch
