#include <cmath>

#include "engine/backends/cuda/planned_network.hpp"
#include "engine/device/gpu_fault.hpp"
#include "engine/model/planning.hpp"

namespace gsttorch {

Model planned_on_gpu(Model reference, const Device& gpu, const std::function<Model()>& load_plain) {
  const auto difference_of = [&](const Trial& trial, double enough) {
    return typical_difference(reference.head, trial, trial_of(reference), enough);
  };
  std::shared_ptr<const PlannedNetwork> planned;
  double error = INFINITY;
  std::string fault;
  try {
    explaining_faults(gpu.gpu.value_or(0), [&] {
      planned = PlannedNetwork::make(
          *reference.program, {gpu, Precision::fp16, reference.input, reference.preprocessing, reference.least_batch},
          reference.output_shapes);
      const auto trial = [&](int picture) { return planned->try_out(trial_picture(*reference.program, picture)); };
      if (planned) error = difference_of(trial, kRoundingDifference);
    });
    if (planned) fault = describe_difference(error);
  } catch (const Error& problem) {
    if (problem.kind() == Error::Kind::device) throw;
    fault = describe_failure(problem);
  } catch (const std::exception& problem) {
    fault = describe_failure(problem);
  }
  if (fault.empty()) return load_plain();

  if (!(error <= kRoundingDifference)) {
    Model plain = load_plain();
    if (plain.device.gpu && plain.precision != Precision::fp16) return plain;  // It has its own warning.
    const bool is_as_far =
        plain.device.gpu && std::isfinite(error) && error <= allowed_beside(difference_of(trial_of(plain), 0));
    if (!is_as_far) {
      plain.warnings.push_back(plan_warning(fault));
      return plain;
    }
  }
  reference.program.reset();
  reference.planned = planned;
  reference.coverage = planned->coverage();
  reference.device = gpu;
  reference.precision = Precision::fp16;
  return reference;
}

}  // namespace gsttorch
