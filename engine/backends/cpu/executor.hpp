#pragma once

#include "engine/backends/cpu/kernels.hpp"

namespace gsttorch::plan::cpu {

// All that one run changes. Runs that overlap need one each.
struct Workspace {
  AlignedFloats arena;
  std::unique_ptr<FallbackRunner> fallbacks;
  ThreadPool threads;
};

// A plan whose values are all stored in fp32, as kernels for the CPU. Thread-safe.
class Executor {
 public:
  // `fallbacks` may be null if the plan has none.
  Executor(Plan plan, std::shared_ptr<const FallbackRunner> fallbacks);

  Workspace make_workspace() const;

  // `pictures` are channels-last, and each output has room for its shape. Throws what a fallback subgraph does.
  void run(const float* pictures, std::span<float* const> outputs, Workspace& workspace) const;

 private:
  Plan plan_;
  std::shared_ptr<const FallbackRunner> fallbacks_;
  std::vector<Kernel> kernels_;  // One for each step. Those of LibTorch's steps are empty.
};

}  // namespace gsttorch::plan::cpu
