// Runs a model's plan for the GPU through the reference executor, and its plan for the CPU as torchdetect does. Prints
// one line of JSON on how they compare with LibTorch: plan-check MODEL [LAYOUT].
#include <iostream>
#include <nlohmann/json.hpp>

#include "engine/backends/cuda/support.hpp"
#include "engine/backends/libtorch/planning.hpp"
#include "engine/backends/reference/executor.hpp"
#include "engine/core/text.hpp"
#include "engine/model/planning.hpp"

int main(int count, char** arguments) try {
  using namespace gsttorch;  // NOLINT(google-build-using-namespace)
  if (count < 2) throw std::invalid_argument("Usage: plan-check MODEL [LAYOUT]");
  const ModelOptions options{.layout = count > 2 ? arguments[2] : ""};
  ProgramLoader loader(arguments[1], Device{}, options);
  const LoadedProgram loaded = loader.load(Precision::fp32, false);
  const Task& task = *loaded.model.task;
  const SampleRun reference = sample_run_of(*loaded.program);
  const std::unique_ptr<Lowerer> lowerer = make_lowerer(*loaded.program, plan::cuda_backend(), Device{});
  const std::optional<Lowered> lowered =
      lowerer ? lowerer->lower(1, loaded.model.network->output_shapes()) : std::nullopt;
  if (!lowered) throw std::runtime_error("The model cannot be planned");
  const plan::Plan plan = plan::compile(lowered->graph, plan::cuda_backend());

  nlohmann::json report{
      {"planned", lowered->coverage.planned}, {"left", lowered->coverage.left}, {"arena_bytes", plan.arena_bytes}};
  for (const plan::Step& step : plan.steps) report["steps"].push_back(plan::describe_step(step));
  for (const auto& [name, reason] : lowered->left) report["left_operators"].push_back(concat(name, ": ", reason));
  const auto plainly = [&](int picture) {
    return plan::run_reference(plan, lowered->fallbacks.get(), trial_picture(*loaded.program, picture));
  };
  const SelfCheck check = check_plan(task, plainly, *loaded.program, kRoundingDifference);
  report["difference"] = check.difference;
  report["allowed_difference"] = check.allowed;
  if (!check.passes()) {
    const LoadedProgram rounded = loader.load(Precision::fp16, false);
    report["allowed_difference"] =
        allowed_beside(typical_difference(task, sample_run_of(*rounded.program), reference, 0));
  }
  const LoadedProgram on_cpu = planned_on_cpu(loaded, [&] { return loader.load(Precision::fp32, true); });
  report["cpu"] = {{"planned", on_cpu.model.network->coverage().share()},
                   {"warnings", on_cpu.model.warnings},
                   {"difference", task.difference(try_out(*on_cpu.program, 0), reference(0))}};
  std::cout << report << '\n';
  return 0;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
