// Runs a model's plan for the GPU through the plain executor, and its plan for the CPU as torchdetect does. Prints one
// line of JSON on how they compare with LibTorch: plan-check MODEL [LAYOUT].
#include <iostream>
#include <nlohmann/json.hpp>

#include "engine/backends/reference/executor.hpp"
#include "engine/model/planning.hpp"

int main(int count, char** arguments) try {
  using namespace gsttorch;  // NOLINT(google-build-using-namespace)
  if (count < 2) throw std::invalid_argument("Usage: plan-check MODEL [LAYOUT]");
  ModelOptions options{.layout = count > 2 ? arguments[2] : "", .optimize = false};
  const Model model = load_model(arguments[1], Device{}, options);
  const std::unique_ptr<Lowerer> lowerer = make_lowerer(*model.program, Precision::fp16, Device{});
  const std::optional<Lowered> lowered = lowerer ? lowerer->lower(1, model.output_shapes) : std::nullopt;
  if (!lowered) throw std::runtime_error("The model cannot be planned");
  const plan::Plan plan = plan::compile(lowered->graph);

  nlohmann::json report{
      {"planned", lowered->coverage.planned}, {"left", lowered->coverage.left}, {"arena_bytes", plan.arena_bytes}};
  for (const plan::Step& step : plan.steps) report["steps"].push_back(test::describe(step));
  const auto plainly = [&](int picture) {
    return test::run_plainly(plan, lowered->fallbacks.get(), trial_picture(*model.program, picture));
  };
  report["difference"] = typical_difference(model.head, plainly, trial_of(model), kRoundingDifference);
  report["allowed_difference"] = kRoundingDifference;
  if (report["difference"] > kRoundingDifference) {
    options.precision = Precision::fp16;
    const Model rounded = load_model(arguments[1], Device{}, options);
    report["allowed_difference"] =
        allowed_beside(typical_difference(model.head, trial_of(rounded), trial_of(model), 0));
  }
  const Model on_cpu = load_model(arguments[1], Device{}, {.layout = options.layout});
  report["cpu"] = {{"planned", on_cpu.coverage.share()},
                   {"warnings", on_cpu.warnings},
                   {"difference", difference(model.head, try_out(*on_cpu.program, 0), try_out(*model.program, 0))}};
  std::cout << report << '\n';
  return 0;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
