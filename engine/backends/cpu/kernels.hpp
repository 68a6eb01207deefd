// The CPU kernels for a plan's steps. All tensors are fp32, and no result depends on the number of threads.
#pragma once

#include "engine/backends/cpu/thread_pool.hpp"
#include "engine/compiler/plan.hpp"

namespace gsttorch::plan::cpu {

// The address of the first element of each of a step's tensors.
struct Addresses {
  std::array<const float*, kMaxElementwiseInputs> inputs{};
  float* output = nullptr;
};

// A kernel owns its packed weights. Several thread pools may run it at once.
using Kernel = std::function<void(const Addresses&, ThreadPool&)>;

constexpr int ceil_div(std::int64_t dividend, std::int64_t divisor) {
  return static_cast<int>((dividend + divisor - 1) / divisor);
}

Kernel convolution(const Step& step, const Convolution& convolution);

// Winograd's algorithm needs a quarter of the multiplications, but suits only some dense 3x3 convolutions.
bool suits_winograd(const Step& step, const Convolution& convolution);
Kernel winograd_convolution(const Step& step, const Convolution& convolution);

Kernel depthwise_convolution(const Step& step, const Convolution& convolution);
Kernel pooling(const Step& step, const Pool& pool);

Kernel elementwise(const Step& step, const FusedElementwise& fused);
Kernel reduction(const Step& step, const Reduce& reduce);
Kernel resampling(const Step& step, const Resample& resample);

Kernel layer_norm(const Step& step, const LayerNorm& norm);
Kernel attention(const Step& step, const Attention& attention);
Kernel deformable_attention(const Step& step, const DeformableAttention& attention);

Kernel value_range(const Step& step);
Kernel quantization(const Step& step, const Quantize& quantize);

}  // namespace gsttorch::plan::cpu
