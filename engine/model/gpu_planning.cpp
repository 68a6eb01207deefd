#include <cmath>
#include <utility>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/core/log.hpp"
#include "engine/device/gpu_fault.hpp"
#include "engine/model/gpu_plan_network.hpp"
#include "engine/model/planning.hpp"

namespace gsttorch {

Model planned_on_gpu(LoadedProgram reference, const Device& gpu, const std::function<LoadedProgram()>& load_unplanned) {
  Model& model = reference.model;
  const Program& program = *reference.program;
  NetworkInfo info = model.network->info();
  std::shared_ptr<const PlannedNetwork> planned;
  SelfCheck check{INFINITY, kRoundingDifference};
  std::string fault;
  try {
    explaining_faults(gpu.gpu.value_or(0), [&] {
      planned = PlannedNetwork::make(
          program, {gpu, Precision::fp16, model.network->input_size(), model.preprocessing, info.batch.min},
          model.network->output_shapes());
      const auto run = [&](int image) { return planned->try_out(trial_picture(program, image)); };
      if (planned) check = check_plan(*model.task, run, program, kRoundingDifference);
    });
    if (planned) {
      log_self_check(planned->coverage(), check.difference, check.allowed);
      fault = describe_difference(check.difference);
    }
  } catch (const Error& problem) {
    if (problem.kind() == Error::Kind::device) throw;
    fault = describe_failure(problem);
  } catch (const std::exception& problem) {
    fault = describe_failure(problem);
  }
  if (fault.empty()) {
    Log(LogTopic::model).info("No plan, since ", kCannotBeLowered);
    return load_unplanned().model;
  }

  if (!check.passes()) {
    const double error = check.difference;
    LoadedProgram unplanned = load_unplanned();
    const Network& network = *unplanned.model.network;
    // A model that has fallen back to fp32 has its own warning.
    if (network.device().gpu && network.precision() != Precision::fp16) return unplanned.model;
    double libtorch_error = 0;
    if (network.device().gpu && std::isfinite(error)) {
      libtorch_error = typical_difference(*model.task, sample_run_of(*unplanned.program), sample_run_of(program), 0);
      Log(LogTopic::model).info("At fp16, LibTorch's own outputs differ by ", libtorch_error, " of their spread");
    }
    if (!std::isfinite(error) || error > allowed_beside(libtorch_error) || std::isnan(libtorch_error)) {
      reject_plan(unplanned.model, fault);
      return unplanned.model;
    }
    Log(LogTopic::model).info("The plan is used, since LibTorch is about as far off at fp16");
  }
  info.coverage = planned->coverage();
  info.device = gpu;
  info.precision = Precision::fp16;
  model.network = std::make_shared<GpuPlanNetwork>(planned, std::move(info));
  return model;
}

}  // namespace gsttorch
