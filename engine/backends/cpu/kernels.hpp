// A plan's steps as code for the CPU. Every value is a float. No result depends on how many threads share the work.
#pragma once

#include "engine/backends/cpu/thread_pool.hpp"
#include "engine/compiler/plan.hpp"

namespace gsttorch::plan::cpu {

// Where the first values of a step's views are.
struct Addresses {
  std::array<const float*, kMaxElementwiseInputs> inputs{};
  float* output = nullptr;
};

// It holds its own weights, and several teams may run it at once.
using Kernel = std::function<void(const Addresses&, ThreadPool&)>;

constexpr int parts_of(std::int64_t whole, std::int64_t part) {
  return static_cast<int>((whole + part - 1) / part);
}

Kernel convolution(const Step& step, const Convolution& convolution);

// For the dense layers that it suits, this gives the same with a quarter of the multiplications.
bool suits_winograd(const Step& step, const Convolution& convolution);
Kernel winograd_convolution(const Step& step, const Convolution& convolution);

Kernel depthwise_convolution(const Step& step, const Convolution& convolution);
Kernel pooling(const Step& step, const Pool& pool);

Kernel elementwise(const Step& step, const FusedElementwise& fused);
Kernel reduction(const Step& step, const Reduce& reduce);

}  // namespace gsttorch::plan::cpu
