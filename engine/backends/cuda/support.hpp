// What the CUDA kernels support, and how they go through memory. It needs no CUDA, so any build can plan for a GPU.
#pragma once

#include <vector>

#include "engine/compiler/plan.hpp"

namespace gsttorch::plan {

const KernelBackend& cuda_backend();

// Whether a step's convolution runs on the stem kernel, which reads the packed pictures.
bool is_stem(const Convolution& layer, const View& input);

// For each step, whether it takes its pixels from last to first. A dense convolution begins where the last step to
// touch its input ended, since that part is still in the cache.
std::vector<bool> backward_steps(const Plan& plan);

}  // namespace gsttorch::plan
