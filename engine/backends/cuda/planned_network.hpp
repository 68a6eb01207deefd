#pragma once

#include <map>
#include <mutex>

#include "cuda/runtime.hpp"
#include "engine/backends/cuda/gpu_weights.hpp"
#include "engine/backends/libtorch/planning.hpp"

namespace gsttorch {

// A model that runs on a GPU as a plan, one for each batch size. Thread-safe. Everything here throws.
class PlannedNetwork {
 public:
  // `reference` is the model on the CPU, and `shapes` are those of its wanted outputs. Null if it cannot be planned.
  static std::shared_ptr<const PlannedNetwork> make(const Program& reference, const Target& target,
                                                    const std::vector<Shape>& shapes);

  const Coverage& coverage() const { return coverage_; }

  // These match the functions of the same names for a Program. `picture` is what trial_picture gives.
  std::vector<PlainTensor> try_out(std::span<const float> picture) const;
  std::array<std::vector<PlainTensor>, 2> try_batch(int picture, int batch) const;
  std::unique_ptr<DeviceRunner> make_runner(std::span<const int> sizes, StreamHandle stream, bool graphs) const;

  // Each step, and the milliseconds that it takes when it is launched by itself.
  std::vector<std::pair<plan::Step, float>> profile(int batch) const;

 private:
  class Runner;
  using Picture = std::vector<HalfBits>;

  struct Compiled {
    plan::Plan plan;
    std::shared_ptr<plan::FallbackRunner> fallbacks;
  };

  PlannedNetwork(const Program& reference, const Target& target, std::vector<Shape> shapes);

  // In LibTorch's current stream.
  Compiled compile(int batch) const;

  std::array<std::vector<PlainTensor>, 2> try_ends(const Picture& first, const Picture& others, int batch) const;

  Target target_;
  int gpu_;
  std::vector<Shape> shapes_;
  std::array<Picture, 2> pictures_;
  cuda::InContext<plan::GpuWeights> weights_;
  std::unique_ptr<Lowerer> lowerer_;
  Coverage coverage_;
  bool is_fully_planned_ = true;

  // Fallback subgraphs hold a run's results, so only plans without any are kept for the next runner.
  mutable std::mutex mutex_;
  mutable std::map<int, plan::Plan> cached_plans_;
};

}  // namespace gsttorch
