#include <algorithm>
#include <array>

#include "engine/core/colour.hpp"
#include "engine/device/gpu_fault.hpp"
#include "engine/inference/frame_uploader.hpp"
#include "engine/inference/gpu_stages.hpp"
#include "engine/inference/inference_device.hpp"
#include "engine/inference/policy.hpp"

namespace gsttorch {
namespace {

class GpuBatchExecutor final : public BatchExecutor {
 public:
  GpuBatchExecutor(const Model& model, int gpu, std::span<const int> sizes, bool graphs)
      : gpu_(gpu), context_(cuda::primary_context(gpu)), stream_(cuda::lease_stream(gpu)) {
    stages_ = make_gpu_stages(model, sizes, stream_->get(), graphs);
    warm_up(model);
  }

  void run(BatchSlots slots, int run_size) override {
    explaining_faults(gpu_, [&] {
      try {
        stages_.run(slots, run_size);
      } catch (...) {
        stopped_.drain(stream_->get());
        throw;
      }
    });
  }

  bool replays_graphs() const override { return stages_.runner->replays_graphs(); }
  std::string graph_obstacle() const override { return stages_.runner->graph_obstacle(); }

 private:
  // CUDA loads a kernel at its first launch, and no frame should wait for that.
  void warm_up(const Model& model) {
    const cuda::DeviceArray<std::uint8_t> pixel(1);
    constexpr std::uint8_t kGrey = 114;
    cuda::copy(pixel.data(), HostPointer<const std::uint8_t>(&kGrey), 1, stream_->get());
    DeviceFrame frame{{1, 1}, {}, {{{pixel.data(), 1}}}};
    set_colourimetry(frame.format, {.model = Colourimetry::Model::grey});
    const JobSource source{frame};
    const std::shared_ptr<const TaskConfig> config = model.task->configure({}, model.task->info().labels);
    BatchSlot slot{fit(whole(frame.size), model.network->input_size(), Resize::stretch), &source, config.get()};
    run(std::array{&slot}, 1);
  }

  int gpu_;
  cuda::ContextScope context_;  // For the life of the worker's thread.
  std::shared_ptr<cuda::Stream> stream_;
  cuda::Event stopped_;
  BatchStages<Space::device> stages_;
};

class GpuDevice final : public InferenceDevice {
 public:
  GpuDevice(const Model& model, int gpu, bool graphs)
      : model_(model), gpu_(gpu), graphs_(graphs), uploader_(cuda::primary_context(gpu)) {}

  // While one worker reads its results and launches its next batch, the other keeps the GPU busy.
  int worker_count() const override { return model_.network->device().gpu && !model_.network->has_state() ? 2 : 1; }

  // 32 images of 640x640 fill a large GPU. Larger images need fewer, and more memory each.
  int automatic_batch() const override {
    if (!model_.network->device().gpu) return automatic_cpu_batch();
    const Size input = model_.network->input_size();
    return std::clamp(32 * 640 * 640 / (input.width * input.height), 1, 32);
  }

  // The sizes are the same with graphs and without, so that both give the same results.
  std::vector<int> run_sizes(int largest) const override {
    return model_.network->device().gpu ? graph_sizes(largest) : every_size(largest);
  }

  std::unique_ptr<BatchExecutor> make_executor(std::span<const int> sizes) override {
    return explaining_faults(gpu_, [&] { return std::make_unique<GpuBatchExecutor>(model_, gpu_, sizes, graphs_); });
  }

  JobSource import_frame(const HostFrame& frame) override {
    return explaining_faults(
        gpu_, [&] { return uploader_.use([&](FrameUploader& uploader) { return uploader.upload(frame); }); });
  }

  JobSource import_frame(const DeviceFrame& frame, StreamHandle producer) override {
    return explaining_faults(
        gpu_, [&] { return uploader_.use([&](FrameUploader& uploader) { return uploader.borrow(frame, producer); }); });
  }

 private:
  const Model& model_;
  int gpu_;
  bool graphs_;
  cuda::InContext<FrameUploader> uploader_;
};

}  // namespace

std::unique_ptr<InferenceDevice> make_gpu_device(const Model& model, int gpu, bool graphs) {
  return std::make_unique<GpuDevice>(model, gpu, graphs);
}

}  // namespace gsttorch
