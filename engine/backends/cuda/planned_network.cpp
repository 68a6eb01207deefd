#include "engine/backends/cuda/planned_network.hpp"

#include <algorithm>

#include "cuda/stopwatch.hpp"
#include "engine/backends/cuda/gpu_executor.hpp"
#include "engine/backends/cuda/graph_runner.hpp"
#include "engine/backends/cuda/support.hpp"
#include "engine/core/error.hpp"
#include "engine/core/half.hpp"

namespace gsttorch {
namespace {

std::vector<HalfBits> to_halves(std::span<const float> values) {
  std::vector<HalfBits> halves(values.size());
  std::ranges::transform(values, halves.begin(), plan::to_half);
  return halves;
}

}  // namespace

class PlannedNetwork::Runner final : public GraphRunner {
 public:
  Runner(const PlannedNetwork& network, std::span<const int> sizes, StreamHandle stream)
      : GraphRunner(network.is_fully_planned_ ? std::make_unique<StreamContext>(stream)
                                              : make_torch_stream_context(network.target_, stream)) {
    std::map<int, std::shared_ptr<plan::FallbackRunner>> fallbacks;
    std::int64_t arena_bytes = 0;
    for (const int size : sizes) {
      Compiled compiled;
      stream_context().perform([&] { compiled = network.compile(size); });
      fallbacks[size] = compiled.fallbacks;
      plans_[size] = std::move(compiled.plan);
      arena_bytes = std::max(arena_bytes, plans_[size].arena_bytes);
    }
    input_ =
        cuda::DeviceArray<HalfBits>(network.pictures_[0].size() * std::max(sizes.back(), network.target_.least_batch));
    arena_ = cuda::DeviceArray<std::byte>(arena_bytes);
    cuda::zero(arena_.data(), arena_.size(), stream);
    fill(network.pictures_[0], network.pictures_[0]);
    network.weights_.use([&](plan::GpuWeights& weights) {
      for (const auto& [size, plan] : plans_) {
        executors_.try_emplace(size, plan, fallbacks[size], plan::GpuMemory{input_.data(), arena_.data()}, weights,
                               network.gpu_, stream);
      }
    });
  }

  using GraphRunner::warm_up;

  DevicePointer<void> input() const override { return input_.data(); }
  Precision input_precision() const override { return Precision::fp16; }

  void fill(const Picture& first, const Picture& others) const {
    const std::size_t count = first.size();
    for (std::size_t at = 0; at < input_.size(); at += count) {
      const DevicePointer<HalfBits> slot = input_.data() + static_cast<std::ptrdiff_t>(at);
      if (at > count) {
        cuda::copy(slot, input_.data() + static_cast<std::ptrdiff_t>(count), count, stream_context().stream());
      } else {
        cuda::copy(slot, HostPointer<const HalfBits>((at == 0 ? first : others).data()), count,
                   stream_context().stream());
      }
    }
  }

  std::vector<std::pair<plan::Step, float>> profile(int batch) {
    constexpr int kRounds = 20;
    std::vector<std::pair<plan::Step, float>> steps;
    stream_context().perform([&] {
      for (const float time : cuda::time_each(executors_.at(batch).launches(), kRounds, stream_context().stream())) {
        steps.emplace_back(plans_.at(batch).steps[steps.size()], time);
      }
    });
    return steps;
  }

 private:
  Outputs<Space::device> launch(int batch) override {
    const plan::GpuExecutor& executor = executors_.at(batch);
    executor.run(stream_context().stream());
    return executor.outputs();
  }

  std::map<int, plan::Plan> plans_;
  cuda::DeviceArray<HalfBits> input_;
  cuda::DeviceArray<std::byte> arena_;
  std::map<int, plan::GpuExecutor> executors_;
};

PlannedNetwork::PlannedNetwork(const Program& reference, const Target& target, std::vector<Shape> shapes)
    : target_(target),
      gpu_(target.device.gpu.value_or(0)),
      shapes_(std::move(shapes)),
      pictures_{to_halves(trial_picture(reference, 0)), to_halves(trial_picture(reference, 1))},
      weights_(cuda::primary_context(gpu_)) {}

PlannedNetwork::Compiled PlannedNetwork::compile(int batch) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = cached_plans_.find(batch); found != cached_plans_.end()) return {found->second};
  std::optional<Lowered> lowered = lowerer_->lower(batch, shapes_);
  if (!lowered) throw Error(Error::Kind::inference, "The model takes another branch at that batch size.");
  Compiled compiled{plan::compile(std::move(lowered->graph), plan::cuda_backend()), lowered->fallbacks};
  if (!compiled.fallbacks) cached_plans_[batch] = compiled.plan;
  return compiled;
}

std::shared_ptr<const PlannedNetwork> PlannedNetwork::make(const Program& reference, const Target& target,
                                                           const std::vector<Shape>& shapes) {
  std::shared_ptr<PlannedNetwork> network(new PlannedNetwork(reference, target, shapes));
  const auto try_lowering = [&](const std::optional<Device>& fallbacks_on) {
    network->lowerer_ = make_lowerer(reference, plan::cuda_backend(), fallbacks_on);
    network->is_fully_planned_ = !fallbacks_on;
    const std::optional<Lowered> lowered = network->lowerer_ ? network->lowerer_->lower(1, shapes) : std::nullopt;
    if (lowered) network->coverage_ = lowered->coverage;
    return lowered.has_value();
  };
  // If the plan covers the whole model, LibTorch need not start on the GPU at all.
  if (try_lowering(std::nullopt)) return network;
  if (!gpu_model_obstacle().empty()) return nullptr;
  bool lowered = false;
  const cuda::ContextScope scope(cuda::primary_context(network->gpu_));
  const auto stream = cuda::lease_stream(network->gpu_);
  make_torch_stream_context(target, stream->get())->perform([&] { lowered = try_lowering(target.device); });
  cuda::Event().drain(stream->get());
  return lowered ? network : nullptr;
}

std::vector<PlainTensor> PlannedNetwork::try_out(std::span<const float> picture) const {
  const Picture halves = to_halves(picture);
  return try_ends(halves, halves, 1)[0];
}

std::array<std::vector<PlainTensor>, 2> PlannedNetwork::try_batch(int picture, int batch) const {
  return try_ends(pictures_[picture], pictures_[1 - picture], batch);
}

std::array<std::vector<PlainTensor>, 2> PlannedNetwork::try_ends(const Picture& first, const Picture& others,
                                                                 int batch) const {
  const cuda::ContextScope scope(cuda::primary_context(gpu_));
  const auto stream = cuda::lease_stream(gpu_);
  Runner runner(*this, std::array{batch}, stream->get());
  runner.fill(first, others);
  const Outputs<Space::device> outputs = runner.run(batch);
  std::array<std::vector<PlainTensor>, 2> ends;
  for (const int end : {0, 1}) {
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      const std::int64_t count = plan::count_of(shapes_[i]);
      ends[end].push_back({shapes_[i], std::vector<float>(count)});
      cuda::copy(HostPointer<float>(ends[end].back().values.data()), outputs[i] + count * end * (batch - 1), count,
                 stream->get());
    }
  }
  cuda::Event().drain(stream->get());
  return ends;
}

std::unique_ptr<DeviceRunner> PlannedNetwork::make_runner(std::span<const int> sizes, StreamHandle stream,
                                                          bool graphs) const {
  auto runner = std::make_unique<Runner>(*this, sizes, stream);
  runner->warm_up(sizes, graphs);
  return runner;
}

std::vector<std::pair<plan::Step, float>> PlannedNetwork::profile(int batch) const {
  const cuda::ContextScope scope(cuda::primary_context(gpu_));
  const auto stream = cuda::lease_stream(gpu_);
  return Runner(*this, std::array{batch}, stream->get()).profile(batch);
}

}  // namespace gsttorch
