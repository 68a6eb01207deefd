// The reference back end, for tests. It runs a plan on the CPU with the simplest loops, rounding to fp16 wherever the
// GPU does.
#pragma once

#include "engine/compiler/plan.hpp"

namespace gsttorch::plan {

// It runs the plans of the other back ends too.
const KernelBackend& reference_backend();

// `pictures` have their channels interleaved. Memory starts as NaN, so a value that was never written shows.
std::vector<PlainTensor> run_reference(const Plan& plan, FallbackRunner* fallbacks, const std::vector<float>& pictures);

// What a step does, in a few words.
std::string describe_step(const Step& step);

}  // namespace gsttorch::plan
