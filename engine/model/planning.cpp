#include "engine/model/planning.hpp"

#include <algorithm>
#include <cmath>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

bool gains(const Lowered& lowered) {
  // In a fallback subgraph, a convolution would pack its weights anew for every picture.
  if (lowered.coverage.leaves_convolutions) return false;
  // What goes to a fallback subgraph and back is copied, and each thread holds it until the end of its run.
  const auto& nodes = lowered.graph.nodes;
  const auto fallbacks = std::ranges::count_if(nodes, &plan::Node::as<plan::FallbackSubgraph>);
  return fallbacks <= 3 + std::ranges::count_if(nodes, &plan::Node::as<plan::Convolution>) / 5;
}

// Nothing if the model has no plan, or is better off without.
std::optional<Model> plan_for_cpu(Model model) {
  const std::unique_ptr<Lowerer> lowerer = make_lowerer(*model.program, Precision::fp32, Device{});
  std::optional<Lowered> lowered = lowerer ? lowerer->lower(1, model.output_shapes) : std::nullopt;
  if (!lowered || !gains(*lowered)) return std::nullopt;
  model.coverage = lowered->coverage;
  model.program = make_planned_program(*model.program, std::move(*lowered));
  return model;
}

}  // namespace

Model planned_on_cpu(Model reference, const std::function<Model()>& load_plain) {
  std::string fault;
  try {
    std::optional<Model> planned;
    run_for(Device{}, [&] { planned = plan_for_cpu(reference); });
    if (planned) {
      try_out(*planned->program, 1);  // So that anything which one run leaves for the next shows.
      const double error =
          typical_difference(reference.head, trial_of(*planned), trial_of(reference), kReorderingDifference);
      if (error <= kReorderingDifference) return std::move(*planned);
      fault = describe_difference(error);
    }
  } catch (const std::exception& problem) {
    fault = describe_failure(problem);
  }
  reference.program.reset();
  Model plain = load_plain();
  if (!fault.empty()) plain.warnings.push_back(plan_warning(fault));
  return plain;
}

Trial trial_of(const Model& model) {
  return [&model](int picture) { return try_out(*model.program, picture); };
}

std::string describe_difference(double difference) {
  return concat("its results differ from LibTorch's by ", std::ceil(100 * difference), "% of their spread");
}

std::string describe_failure(const std::exception& problem) {
  // An Error's remedy is for a model that cannot run at all.
  const auto* error = dynamic_cast<const Error*>(&problem);
  return error == nullptr || error->detail().empty() ? cause_of(problem)
                                                     : cause_of(std::runtime_error(error->detail()));
}

std::string plan_warning(const std::string& fault) {
  return concat("Running in plain LibTorch, which is slower, since the model's optimized plan failed its check: ",
                fault, ". Set optimize=false to silence this.");
}

}  // namespace gsttorch
