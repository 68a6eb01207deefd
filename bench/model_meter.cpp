// Times a model alone, as torchdetect runs it, and prints one line of JSON: model-meter MODEL DEVICE PRECISION BATCH.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "engine/backends/cuda/planned_network.hpp"
#include "engine/backends/reference/executor.hpp"
#include "engine/model/model.hpp"

namespace {

using namespace gsttorch;  // NOLINT(google-build-using-namespace)

// The median of several rounds, in milliseconds a run.
double time_of(int runs, const std::function<void()>& run, const std::function<void()>& wait) {
  std::vector<double> rounds(9);
  for (double& time : rounds) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) run();
    wait();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / runs;
  }
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2];
}

nlohmann::json measure(const Model& model, int batch) {
  nlohmann::json result{{"planned", model.coverage.share()}, {"warnings", model.warnings}};
  const std::array sizes{batch};
  if (!model.device.gpu) {
    const auto runner = make_host_runner(model.program, sizes, model.output_shapes);
    result["milliseconds"] = time_of(5, [&] { runner->run(batch); }, [] {});
    return result;
  }
#if GSTTORCH_CUDA
  const cuda::ContextScope scope(cuda::primary_context(*model.device.gpu));
  const cuda::Stream stream;
  const auto runner = model.planned ? model.planned->make_runner(sizes, stream.get(), true)
                                    : make_device_runner(model.program, sizes, model.output_shapes, stream.get(), true);
  result["milliseconds"] = time_of(20, [&] { runner->run(batch); }, [&] { cuda::Event().drain(stream.get()); });
  if (model.planned) {
    for (const auto& [step, time] : model.planned->profile(batch))
      result["steps"].push_back({test::describe(step), time});
  }
#endif
  return result;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 5) throw std::invalid_argument("Usage: model-meter MODEL DEVICE PRECISION BATCH");
  ModelOptions options;
  for (const Precision each : {Precision::fp32, Precision::fp16, Precision::bf16}) {
    if (std::string_view(arguments[3]) == name_of(each)) options.precision = each;
  }
  const Model model = load_model(arguments[1], parse_device(arguments[2]).value_or(Device{}), options);
  std::cout << measure(model, std::stoi(arguments[4])) << '\n';
  return 0;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
