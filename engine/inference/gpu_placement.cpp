#include "engine/backends/cuda/planned_network.hpp"
#include "engine/core/colour.hpp"
#include "engine/device/gpu_fault.hpp"
#include "engine/inference/gpu_intake.hpp"
#include "engine/inference/gpu_stages.hpp"
#include "engine/inference/placement.hpp"
#include "engine/inference/policy.hpp"

namespace gsttorch {
namespace {

std::unique_ptr<DeviceRunner> make_runner(const Model& model, std::span<const int> sizes, StreamHandle stream,
                                          bool graphs) {
  if (model.planned) return model.planned->make_runner(sizes, stream, graphs);
  if (model.device.gpu) return make_device_runner(model.program, sizes, model.output_shapes, stream, graphs);
  return make_bridged_runner(model, sizes, stream);
}

class GpuLane final : public Lane {
 public:
  GpuLane(const Model& model, int gpu, std::span<const int> sizes, bool graphs)
      : gpu_(gpu), context_(cuda::primary_context(gpu)), stream_(cuda::lease_stream(gpu)) {
    const StreamHandle stream = stream_->get();
    stages_ = {make_gpu_preprocessor(model, sizes.back(), stream), make_runner(model, sizes, stream, graphs),
               make_gpu_decoder(model.head.rules, sizes.back(), stream), model.head};
    warm_up(model);
  }

  void run(Jobs jobs, int run_size) override {
    explaining_faults(gpu_, [&] {
      try {
        stages_.run(jobs, run_size);
      } catch (...) {
        stopped_.drain(stream_->get());
        throw;
      }
    });
  }

  bool replays_graphs() const override { return stages_.runner->replays_graphs(); }
  std::string graph_obstacle() const override { return stages_.runner->graph_obstacle(); }

 private:
  // Kernels are loaded at their first launch, which should not be a frame's.
  void warm_up(const Model& model) {
    const cuda::DeviceArray<std::uint8_t> pixel(1);
    constexpr std::uint8_t kGrey = 114;
    cuda::copy(pixel.data(), HostPointer<const std::uint8_t>(&kGrey), 1, stream_->get());
    Job job;
    DeviceFrame frame{{1, 1}, {}, {{{pixel.data(), 1}}}};
    set_colourimetry(frame.format, {.model = Colourimetry::Model::grey});
    job.source.frame = frame;
    job.letterbox = fit(whole(frame.size), model.input, Resize::stretch);
    job.filter = std::make_shared<Filter>(Filter{{}, std::vector<std::uint8_t>(model.labels.size())});
    run(std::array{&job}, 1);
  }

  int gpu_;
  cuda::ContextScope context_;  // For the life of the worker's thread.
  std::shared_ptr<cuda::Stream> stream_;
  cuda::Event stopped_;
  Stages<Space::device> stages_;
};

class GpuPlacement final : public Placement {
 public:
  GpuPlacement(const Model& model, int gpu, bool graphs)
      : model_(model), gpu_(gpu), graphs_(graphs), intake_(cuda::primary_context(gpu)) {}

  // While one lane's results are read and its next batch is launched, the other keeps the GPU busy.
  int lanes() const override { return model_.planned || (model_.device.gpu && !keeps_state(*model_.program)) ? 2 : 1; }

  // 32 pictures of 640x640 fill a large GPU. Larger pictures need fewer, and more memory each.
  int automatic_batch() const override {
    if (!model_.device.gpu) return automatic_cpu_batch();
    return std::clamp(32 * 640 * 640 / (model_.input.width * model_.input.height), 1, 32);
  }

  // The same with graphs and without, so that both give the same boxes.
  std::vector<int> run_sizes(int largest) const override {
    return model_.device.gpu ? graph_sizes(largest) : every_size(largest);
  }

  std::unique_ptr<Lane> make_lane(std::span<const int> sizes) override {
    return explaining_faults(gpu_, [&] { return std::make_unique<GpuLane>(model_, gpu_, sizes, graphs_); });
  }

  JobSource admit(const HostFrame& frame) override {
    return explaining_faults(gpu_,
                             [&] { return intake_.use([&](GpuIntake& intake) { return intake.upload(frame); }); });
  }

  JobSource admit(const DeviceFrame& frame, StreamHandle producer) override {
    return explaining_faults(
        gpu_, [&] { return intake_.use([&](GpuIntake& intake) { return intake.follow(frame, producer); }); });
  }

 private:
  const Model& model_;
  int gpu_;
  bool graphs_;
  cuda::InContext<GpuIntake> intake_;
};

}  // namespace

std::unique_ptr<Placement> place_on_gpu(const Model& model, int gpu, bool graphs) {
  return std::make_unique<GpuPlacement>(model, gpu, graphs);
}

}  // namespace gsttorch
