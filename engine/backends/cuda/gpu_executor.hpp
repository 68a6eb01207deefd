#pragma once

#include "engine/backends/cuda/gpu_weights.hpp"
#include "engine/compiler/plan.hpp"

namespace gsttorch::plan {

// Memory that plans may share if they never run at once.
struct GpuMemory {
  DevicePointer<HalfBits> input;
  DevicePointer<std::byte> arena;
};

// A plan as kernels, for one thread. It needs nothing but CUDA, unless the plan has fallback subgraphs. Throws.
class GpuExecutor {
 public:
  // It tunes the kernels in `stream`, and so overwrites the arena.
  GpuExecutor(const Plan& plan, std::shared_ptr<FallbackRunner> fallbacks, const GpuMemory& memory, GpuWeights& weights,
              int gpu, StreamHandle stream);

  // Puts all its work in the stream.
  void run(StreamHandle stream) const;

  const Outputs<Space::device>& outputs() const { return outputs_; }
  // One for each step.
  const std::vector<cuda::Launch>& launches() const { return launches_; }

 private:
  std::shared_ptr<FallbackRunner> fallbacks_;
  std::vector<cuda::Launch> launches_;
  std::vector<bool> is_kernel_;
  Outputs<Space::device> outputs_;
};

}  // namespace gsttorch::plan
