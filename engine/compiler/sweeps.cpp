// The direction in which each step goes through a batch.
#include "engine/compiler/plan.hpp"

namespace gsttorch::plan {

std::vector<bool> backward_steps(const Plan& plan) {
  std::vector<bool> steps;
  std::vector<bool> swept_backwards(plan.buffers.size());  // By the last step that read or wrote each.
  for (const Step& step : plan.steps) {
    const auto* layer = std::get_if<Convolution>(&step.operation);
    const bool can_turn = layer != nullptr && !layer->is_depthwise() && !is_stem(*layer, step.inputs[0]);
    const bool backwards = can_turn && !swept_backwards[step.inputs[0].buffer];
    for (const View& input : step.inputs) swept_backwards[input.buffer] = backwards;
    if (!std::holds_alternative<FallbackSubgraph>(step.operation)) swept_backwards[step.output.buffer] = backwards;
    steps.push_back(backwards);
  }
  return steps;
}

}  // namespace gsttorch::plan
