#include "engine/inference/gpu_stages.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "cuda/letterbox.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "cuda/select_boxes.hpp"

namespace gsttorch {
namespace {

class GpuPreprocessor final : public Preprocessor<Space::device> {
 public:
  GpuPreprocessor(const Model& model, int largest_batch, StreamHandle stream)
      : model_(model), stream_(stream), tasks_(largest_batch) {}

  void fill(const DeviceRunner& runner, Jobs jobs) override {
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      const JobSource& source = jobs[i]->source;
      if (source.ready != nullptr) cuda::order_after(stream_, source.ready);
      tasks_.host.span()[i] = {std::get<DeviceFrame>(source.frame), jobs[i]->letterbox};
    }
    tasks_.upload(jobs.size(), stream_);
    cuda::letterbox(tasks_.device.data(), static_cast<int>(jobs.size()), model_.preprocessing.normalisation,
                    {runner.input(), model_.input, runner.input_precision()}, stream_);
  }

 private:
  const Model& model_;
  StreamHandle stream_;
  cuda::Mirror<cuda::LetterboxTask> tasks_;
};

class GpuDecoder final : public Decoder<Space::device> {
 public:
  GpuDecoder(const HeadRules& rules, std::size_t largest_batch, StreamHandle stream)
      : stream_(stream),
        capacity_(std::min(rules.candidates, kMostSelected)),
        limits_(largest_batch),
        wanted_(largest_batch * rules.classes),
        scratch_(largest_batch * rules.candidates),
        ranked_(scratch_.size()),
        scratch_tallies_(largest_batch),
        kept_(largest_batch * capacity_),
        kept_tallies_(largest_batch) {}

  void decode(const Head<Space::device>& head, Jobs jobs) override {
    const std::size_t classes = head.rules.classes;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      limits_.host.span()[i] = jobs[i]->filter->limits;
      std::ranges::copy(jobs[i]->filter->wanted, wanted_.host.span().subspan(i * classes).begin());
    }
    limits_.upload(jobs.size(), stream_);
    wanted_.upload(jobs.size() * classes, stream_);
    // The kernel writes straight to host memory, so that only final boxes cross the bus.
    cuda::select_boxes(head, static_cast<int>(jobs.size()),
                       {limits_.device.data(), wanted_.device.data(), scratch_.data(), ranked_.data(),
                        scratch_tallies_.data(), kept_.mapped(), kept_tallies_.mapped(), capacity_},
                       stream_);
    done_.drain(stream_);
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      const cuda::Tally tally = kept_tallies_.span()[i];
      const std::span<const Candidate> boxes = kept_.span().subspan(i * capacity_, tally.count);
      jobs[i]->selected = {
          {boxes.begin(), boxes.end()}, tally.not_a_number != 0, tally.sure_rows == head.rules.candidates};
    }
  }

 private:
  StreamHandle stream_;
  int capacity_;
  cuda::Mirror<Limits> limits_;
  cuda::Mirror<std::uint8_t> wanted_;
  cuda::DeviceArray<Candidate> scratch_;
  cuda::DeviceArray<Candidate> ranked_;
  cuda::DeviceArray<cuda::Tally> scratch_tallies_;
  cuda::PinnedArray<Candidate> kept_;
  cuda::PinnedArray<cuda::Tally> kept_tallies_;
  cuda::Event done_;
};

class BridgedRunner final : public DeviceRunner {
 public:
  BridgedRunner(const Model& model, std::span<const int> sizes, StreamHandle stream)
      : stream_(stream),
        runner_(make_host_runner(model.program, sizes, model.output_shapes)),
        input_(std::size_t{3} * model.input.width * model.input.height, sizes.back()) {
    for (const Shape& shape : model.output_shapes) {
      outputs_.emplace_back(std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies()),
                            sizes.back());
    }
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
  struct Tensor {
    Tensor(std::size_t floats_per_image, int images) : per_image(floats_per_image), values(per_image * images) {}
    std::size_t per_image;
    cuda::DeviceArray<float> values;
  };

  StreamHandle stream_;
  std::unique_ptr<HostRunner> runner_;
  Tensor input_;
  std::vector<Tensor> outputs_;
  cuda::Event downloaded_;
};

}  // namespace

std::unique_ptr<Preprocessor<Space::device>> make_gpu_preprocessor(const Model& model, int largest_batch,
                                                                   StreamHandle stream) {
  return std::make_unique<GpuPreprocessor>(model, largest_batch, stream);
}

std::unique_ptr<Decoder<Space::device>> make_gpu_decoder(const HeadRules& rules, int largest_batch,
                                                         StreamHandle stream) {
  return std::make_unique<GpuDecoder>(rules, largest_batch, stream);
}

std::unique_ptr<DeviceRunner> make_bridged_runner(const Model& model, std::span<const int> sizes, StreamHandle stream) {
  return std::make_unique<BridgedRunner>(model, sizes, stream);
}

}  // namespace gsttorch
