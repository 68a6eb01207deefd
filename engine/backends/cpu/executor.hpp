#pragma once

#include "engine/backends/cpu/kernels.hpp"

namespace gsttorch::plan::cpu {

// All that one run changes. Runs that overlap need one each.
struct Workspace {
  AlignedFloats arena;
  std::unique_ptr<Stretches> stretches;
  Team team;
};

// A plan whose values are all stored in fp32, as kernels for the CPU. Thread-safe.
class Executor {
 public:
  // `stretches` may be null if the plan has none.
  Executor(Plan plan, std::shared_ptr<const Stretches> stretches);

  Workspace make_workspace() const;

  // `pictures` are channels-last, and each output has room for its shape. Throws what a stretch does.
  void run(const float* pictures, std::span<float* const> outputs, Workspace& workspace) const;

 private:
  Plan plan_;
  std::shared_ptr<const Stretches> stretches_;
  std::vector<Kernel> kernels_;  // One for each step. Those of LibTorch's steps are empty.
};

}  // namespace gsttorch::plan::cpu
