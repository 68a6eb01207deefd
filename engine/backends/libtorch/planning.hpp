// How a program that LibTorch runs becomes a plan.
#pragma once

#include <memory>
#include <optional>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/compiler/lowering.hpp"

namespace gsttorch {

// LibTorch as the back end for what our kernels leave. Without a device it folds constants on the CPU, but supports no
// fallback subgraph.
std::unique_ptr<plan::FallbackBackend> make_libtorch_backend(const std::optional<Device>& fallbacks_on);

// Null for a program that cannot be planned at all.
std::unique_ptr<Lowerer> make_lowerer(const Program& program, const plan::KernelBackend& kernels,
                                      const std::optional<Device>& fallbacks_on);

// A program that runs a plan on the CPU in place of `reference`. `lowered` is for the CPU's back end, at the least
// batch. Throws.
std::shared_ptr<const Program> make_planned_program(const Program& reference, Lowered lowered);

}  // namespace gsttorch
