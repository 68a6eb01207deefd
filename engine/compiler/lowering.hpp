// From a network graph to a plan's graph, in which every shape is known.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "engine/compiler/backend.hpp"
#include "engine/compiler/coverage.hpp"
#include "engine/compiler/plan.hpp"
#include "engine/compiler/write_folding.hpp"
#include "engine/core/error.hpp"
#include "engine/core/frame.hpp"

namespace gsttorch {

struct LeftOperator {
  std::string name;
  std::string reason;

  auto operator<=>(const LeftOperator&) const = default;
};

struct Lowered {
  plan::Graph graph;
  std::shared_ptr<plan::FallbackRunner> fallbacks;  // Null if the plan covers the whole network.
  Coverage coverage;
  std::vector<LeftOperator> left;  // Those that `coverage` counts.
};

// The pictures that are a network's one input.
struct PictureInput {
  Size size;
  bool is_grey = false;
  int least_batch = 1;  // Smaller batches are padded to this.
};

// A network that is ready to be lowered for any batch size. Thread-safe.
class Lowerer {
 public:
  // The network's products must already be in the back end's activation type. `kernels` must outlive this.
  Lowerer(ir::Graph network, const PictureInput& input, const plan::KernelBackend& kernels,
          std::unique_ptr<plan::FallbackBackend> fallback);

  // `shapes` are those of the wanted outputs at batch 1. It gives nothing if the plan would have no convolution, or
  // would need a fallback subgraph that is not supported. It works in LibTorch's current stream. Throws.
  std::optional<Lowered> lower(int batch, const std::vector<Shape>& shapes) const;

 private:
  struct Binding;
  class Partitioner;

  ir::Graph network_;
  PictureInput input_;
  const plan::KernelBackend* kernels_;
  ir::Uses uses_;
  std::unordered_set<const ir::Node*> before_a_layer_;

  // The mutex guards the rest. What one lowering learns about the network holds for the later ones.
  mutable std::mutex mutex_;
  std::unique_ptr<plan::FallbackBackend> fallback_;
  mutable ir::WriteFolding writes_;
  mutable std::unordered_set<const ir::Node*> outside_attention_;  // Products that only LibTorch can run.
  mutable bool has_logged_ = false;
};

// For a network whose outputs do not have the shapes that they had on its first run.
Error changed_shape_error();

}  // namespace gsttorch
