#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/inference/cpu_filtering.hpp"
#include "engine/inference/cpu_letterbox.hpp"
#include "engine/inference/inference_device.hpp"

namespace gsttorch {
namespace {

class CpuPreprocessor final : public Preprocessor<Space::host> {
 public:
  explicit CpuPreprocessor(const Model& model) : model_(model) {}

  void fill(const HostRunner& runner, BatchSlots slots) override {
    const Size size = model_.network->input_size();
    HostPointer<float> image(static_cast<float*>(runner.input().get()));
    const Preprocessing& how = model_.preprocessing;
    for (const BatchSlot* slot : slots) {
      const auto& frame = std::get<HostFrame>(slot->source->frame);
      if (is_filtered(slot->letterbox, how.interpolation)) {
        filter_.fill(frame, slot->letterbox, how.interpolation, how.normalisation, size, image);
      } else {
        letterbox_on_cpu(frame, slot->letterbox, how.normalisation, size, image);
      }
      image = image + std::ptrdiff_t{3} * size.width * size.height;
    }
  }

 private:
  const Model& model_;
  CpuFilter filter_;
};

class CpuBatchExecutor final : public BatchExecutor {
 public:
  CpuBatchExecutor(const Model& model, std::span<const int> sizes)
      : stages_{std::make_unique<CpuPreprocessor>(model), model.network->make_cpu_runner(sizes),
                model.task->make_cpu_decoder()} {}

  void run(BatchSlots slots, int run_size) override { stages_.run(slots, run_size); }
  bool replays_graphs() const override { return false; }
  std::string graph_obstacle() const override { return {}; }

 private:
  BatchStages<Space::host> stages_;
};

class CpuDevice final : public InferenceDevice {
 public:
  explicit CpuDevice(const Model& model) : model_(model) {}

  int worker_count() const override { return 1; }
  int automatic_batch() const override { return automatic_cpu_batch(); }
  std::vector<int> run_sizes(int largest) const override { return every_size(largest); }
  std::unique_ptr<BatchExecutor> make_executor(std::span<const int> sizes) override {
    return std::make_unique<CpuBatchExecutor>(model_, sizes);
  }

  JobSource import_frame(const HostFrame& frame) override { return {frame, nullptr, nullptr}; }
  JobSource import_frame(const DeviceFrame& /*frame*/, StreamHandle /*producer*/) override {
    throw std::logic_error("A model on the CPU was handed GPU memory");
  }

 private:
  const Model& model_;
};

}  // namespace

std::unique_ptr<InferenceDevice> make_cpu_device(const Model& model) {
  return std::make_unique<CpuDevice>(model);
}

std::unique_ptr<InferenceDevice> make_inference_device(const Model& model, [[maybe_unused]] const Device& device,
                                                       [[maybe_unused]] bool graphs) {
#if GSTTORCH_CUDA
  if (device.gpu) return make_gpu_device(model, *device.gpu, graphs);
#endif
  return make_cpu_device(model);
}

int automatic_cpu_batch() {
  constexpr int kMaxBatch = 32;
  return std::min(cpu_model_threads(), kMaxBatch);
}

std::vector<int> every_size(int largest) {
  std::vector<int> sizes(largest);
  std::iota(sizes.begin(), sizes.end(), 1);
  return sizes;
}

}  // namespace gsttorch
