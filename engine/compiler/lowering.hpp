// From a TorchScript graph to a plan's.
#pragma once

#include "engine/backends/libtorch/backend.hpp"
#include "engine/compiler/plan.hpp"

namespace gsttorch {

// Of the operators that give tensors, once those on sizes and constants have been worked out.
struct Coverage {
  int planned = 0;
  int left = 0;                      // To LibTorch.
  bool leaves_convolutions = false;  // Any that LibTorch could have fused.

  double share() const { return planned == 0 ? 0 : static_cast<double>(planned) / (planned + left); }
};

struct Lowered {
  plan::Graph graph;
  std::shared_ptr<plan::FallbackRunner> fallbacks;  // Null if the plan covers the whole model.
  Coverage coverage;
};

// A model, ready to be lowered for any batch size. Thread-safe.
class Lowerer {
 public:
  virtual ~Lowerer() = default;

  // `shapes` are those of the wanted outputs at batch 1. Nothing if the plan would have no convolution, or would need
  // fallback subgraphs where there may be none. It works in LibTorch's current stream. Throws.
  virtual std::optional<Lowered> lower(int batch, const std::vector<Shape>& shapes) const = 0;
};

// The precision is fp16 or fp32. Fallback subgraphs run on the device given, if there is one. Null for a model that
// cannot be planned at all.
std::unique_ptr<Lowerer> make_lowerer(const Program& program, Precision precision,
                                      const std::optional<Device>& fallbacks_on);

// What runs a plan on the CPU in the place of `reference`. `lowered` is at fp32, for the least batch. Throws.
std::shared_ptr<const Program> make_planned_program(const Program& reference, Lowered lowered);

}  // namespace gsttorch
