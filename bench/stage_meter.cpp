// Times a detector's three stages on the GPU, with one NV12 picture in every slot of a batch. It prints a line of JSON
// for each batch size and threshold: stage-meter MODEL PICTURE WIDTHxHEIGHT THRESHOLD...
// "stage-meter resize" times each kind of preprocessing instead.
#include <array>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/resize_timing.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "cuda/stopwatch.hpp"
#include "engine/core/view.hpp"
#include "engine/inference/gpu_stages.hpp"
#include "engine/tasks/detect/options.hpp"
#include "tests/support/samples.hpp"

namespace {

using namespace gsttorch;  // NOLINT(google-build-using-namespace)

constexpr std::array kBatchSizes{4, 32};

// Selection waits for its results, so its time includes waking the thread.
nlohmann::json time_stages(const Model& model, const BatchStages<Space::device>& stages, const BatchSlot& slot,
                           int batch, StreamHandle stream) {
  std::vector<BatchSlot> slots(batch, slot);
  std::vector<BatchSlot*> pointers;
  pointers.reserve(slots.size());
  for (BatchSlot& each : slots) pointers.push_back(&each);
  Outputs<Space::device> outputs;
  // The network runs first, so that the GPU is busy while the other stages are launched.
  const cuda::Launch network = [&](StreamHandle, bool) { outputs = stages.runner->run(batch); };
  const cuda::Launch letterbox = [&](StreamHandle, bool) { stages.preprocessor->fill(*stages.runner, pointers); };
  const cuda::Launch select = [&](StreamHandle, bool) { stages.decoder->decode(outputs, pointers); };
  stages.run(pointers, batch);
  constexpr int kRounds = 20;
  const std::vector<float> times = cuda::time_each(std::array{network, letterbox, network, select}, kRounds, stream);
  model.task->finish(slots.front());
  return {{"batch", batch},
          {"boxes", slots.front().analysis.objects.size()},
          {"letterbox_ms", times.at(1)},
          {"model_ms", times.at(2)},
          {"select_ms", times.at(3)}};
}

}  // namespace

int main(int count, char** arguments) try {
  if (count == 2 && std::string(arguments[1]) == "resize") {
    time_resizing();
    return 0;
  }
  if (count < 5) throw std::invalid_argument("Usage: stage-meter MODEL PICTURE WIDTHxHEIGHT THRESHOLD...");
  const Size size = parse_input_size(arguments[3]);
  test::Picture picture(test::sample_format("NV12"), size, 0, 0);
  std::vector<std::uint8_t>& bytes = picture.bytes();
  if (!std::ifstream(arguments[2], std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    throw std::invalid_argument("The picture's file is missing or too short");
  }

  const Model model = load_model(arguments[1], Device{0}, {});
  const cuda::ContextScope scope(cuda::primary_context(0));
  const cuda::Stream stream;
  const cuda::DeviceArray<std::uint8_t> pixels(bytes.size());
  cuda::copy(pixels.data(), HostPointer<const std::uint8_t>(bytes.data()), bytes.size(), stream.get());
  const JobSource source{picture.frame_at(pixels.data())};
  const BatchStages<Space::device> stages = make_gpu_stages(model, kBatchSizes, stream.get(), true);
  const Preprocessing& how = model.preprocessing;
  const Letterbox letterbox = fit(whole(size), model.network->input_size(), how.resize, how.crop_share);

  for (int i = 4; i < count; ++i) {
    const DetectOptions options{{.threshold = std::stof(arguments[i])}};
    const auto config = model.task->configure(options, model.task->info().labels);
    for (const int batch : kBatchSizes) {
      nlohmann::json line = time_stages(model, stages, {letterbox, &source, config.get()}, batch, stream.get());
      line["threshold"] = arguments[i];
      std::cout << line << '\n';
    }
  }
  return 0;
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
