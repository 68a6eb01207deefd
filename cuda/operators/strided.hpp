// Work on tensors of any strides, in fp16 or fp32.
#pragma once

#include <span>
#include <vector>

#include "cuda/operators/launch.hpp"

namespace gsttorch::cuda {

using Extents = std::vector<std::int64_t>;

// Strides count values. No offset reaches 2^31.
struct Strided {
  DevicePointer<void> data;
  bool is_half = false;
  Extents strides;
};

// Takes each value of the first input through the steps. All have this shape.
Launch elementwise(const Extents& shape, std::span<const Strided> inputs, std::span<const ElementwiseStep> steps,
                   const Strided& output);

// Along one dimension of the input's shape: a softmax, a sum with weights (unless they are null), or both in turn.
Launch reduce(const Extents& shape, int dimension, bool softmax, DevicePointer<const float> weights,
              const Strided& input, const Strided& output);

}  // namespace gsttorch::cuda
