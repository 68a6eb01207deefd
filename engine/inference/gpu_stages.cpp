#include "engine/inference/gpu_stages.hpp"

#include <functional>
#include <numeric>
#include <vector>

#include "cuda/letterbox.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"

namespace gsttorch {
namespace {

std::size_t values_in(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

// Room for a batch of one tensor, on the GPU or in page-locked memory.
template <Space S>
struct BatchBuffer {
  BatchBuffer(const TensorInfo& tensor, int images) : per_image(values_in(tensor.shape)), values(per_image * images) {}
  std::size_t per_image;
  cuda::Array<float, S> values;
};

class GpuPreprocessor final : public Preprocessor<Space::device> {
 public:
  GpuPreprocessor(const Model& model, int max_batch, StreamHandle stream)
      : model_(model), stream_(stream), regions_(max_batch) {}

  void fill(const DeviceRunner& runner, BatchSlots slots) override {
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const JobSource& source = *slots[i]->source;
      const bool is_new_frame = i == 0 || slots[i - 1]->source != &source;
      if (is_new_frame && source.ready != nullptr) cuda::order_after(stream_, source.ready);
      regions_.host.span()[i] = {std::get<DeviceFrame>(source.frame), slots[i]->letterbox};
    }
    regions_.upload(slots.size(), stream_);
    cuda::letterbox(regions_.device.data(), regions_.host.span().first(slots.size()),
                    model_.preprocessing.normalisation,
                    {runner.input(), model_.network->input_size(), runner.input_precision()}, stream_,
                    model_.preprocessing.interpolation);
  }

 private:
  const Model& model_;
  StreamHandle stream_;
  cuda::Mirror<cuda::LetterboxRegion> regions_;
};

// Downloads the outputs for a task that decodes only on the CPU.
class DownloadingDecoder final : public Decoder<Space::device> {
 public:
  DownloadingDecoder(const Model& model, int max_batch, StreamHandle stream)
      : stream_(stream), decoder_(model.task->make_cpu_decoder()) {
    for (const TensorInfo& output : model.network->info().outputs)
      pointers_.emplace_back(buffers_.emplace_back(output, max_batch).values.data());
  }

  void decode(const Outputs<Space::device>& outputs, BatchSlots slots) override {
    for (std::size_t i = 0; i < buffers_.size(); ++i)
      cuda::copy(buffers_[i].values.data(), outputs[i], slots.size() * buffers_[i].per_image, stream_);
    downloaded_.drain(stream_);
    decoder_->decode(pointers_, slots);
  }

 private:
  StreamHandle stream_;
  std::unique_ptr<Decoder<Space::host>> decoder_;
  std::vector<BatchBuffer<Space::host>> buffers_;
  Outputs<Space::host> pointers_;
  cuda::Event downloaded_;
};

// Runs a network on the CPU, between stages on the GPU.
class CpuNetworkRunner final : public DeviceRunner {
 public:
  CpuNetworkRunner(const Network& network, std::span<const int> sizes, StreamHandle stream)
      : stream_(stream), runner_(network.make_cpu_runner(sizes)), input_(network.info().input, sizes.back()) {
    for (const TensorInfo& output : network.info().outputs) outputs_.emplace_back(output, sizes.back());
  }

  DevicePointer<void> input() const override { return input_.values.data(); }

  Outputs<Space::device> run(int batch) override {
    cuda::copy(HostPointer<float>(static_cast<float*>(runner_->input().get())), input_.values.data(),
               batch * input_.per_image, stream_);
    downloaded_.drain(stream_);
    const Outputs<Space::host> results = runner_->run(batch);
    Outputs<Space::device> uploaded;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      cuda::copy(outputs_[i].values.data(), results[i], batch * outputs_[i].per_image, stream_);
      uploaded.emplace_back(outputs_[i].values.data());
    }
    return uploaded;
  }

 private:
  StreamHandle stream_;
  std::unique_ptr<HostRunner> runner_;
  BatchBuffer<Space::device> input_;
  std::vector<BatchBuffer<Space::device>> outputs_;
  cuda::Event downloaded_;
};

}  // namespace

BatchStages<Space::device> make_gpu_stages(const Model& model, std::span<const int> sizes, StreamHandle stream,
                                           bool graphs) {
  const Network& network = *model.network;
  BatchStages<Space::device> stages;
  stages.preprocessor = std::make_unique<GpuPreprocessor>(model, sizes.back(), stream);
  stages.runner = network.device().gpu ? network.make_gpu_runner(sizes, stream, graphs)
                                       : std::make_unique<CpuNetworkRunner>(network, sizes, stream);
  stages.decoder = model.task->make_gpu_decoder(sizes.back(), stream);
  if (!stages.decoder) stages.decoder = std::make_unique<DownloadingDecoder>(model, sizes.back(), stream);
  return stages;
}

}  // namespace gsttorch
