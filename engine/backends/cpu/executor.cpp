#include "engine/backends/cpu/executor.hpp"

#include <stdexcept>

namespace gsttorch::plan::cpu {
namespace {

Kernel kernel_for(const Step& step) {
  if (const auto* layer = std::get_if<Convolution>(&step.operation)) {
    if (layer->is_depthwise() || (step.inputs[0].shape[1] == 1 && step.output.shape[1] == 1))
      return depthwise_convolution(step, *layer);
    return suits_winograd(step, *layer) ? winograd_convolution(step, *layer) : convolution(step, *layer);
  }
  if (const auto* pool = std::get_if<Pool>(&step.operation)) return pooling(step, *pool);
  if (const auto* fused = std::get_if<FusedElementwise>(&step.operation)) return elementwise(step, *fused);
  if (const auto* reduce = std::get_if<Reduce>(&step.operation)) return reduction(step, *reduce);
  if (const auto* norm = std::get_if<LayerNorm>(&step.operation)) return layer_norm(step, *norm);
  if (const auto* dense = std::get_if<Attention>(&step.operation)) return attention(step, *dense);
  if (const auto* sparse = std::get_if<DeformableAttention>(&step.operation))
    return deformable_attention(step, *sparse);
  if (const auto* quantize = std::get_if<Quantize>(&step.operation)) return quantization(step, *quantize);
  if (std::holds_alternative<Range>(step.operation)) return value_range(step);
  if (const auto* resample = std::get_if<Resample>(&step.operation)) return resampling(step, *resample);
  if (std::holds_alternative<FallbackSubgraph>(step.operation) || std::holds_alternative<Fetch>(step.operation))
    return nullptr;
  throw std::logic_error("A plan has a step that does no work");
}

}  // namespace

Executor::Executor(Plan plan, std::shared_ptr<const FallbackRunner> fallbacks)
    : plan_(std::move(plan)), fallbacks_(std::move(fallbacks)) {
  for (Step& step : plan_.steps) {
    kernels_.push_back(kernel_for(step));
    if (auto* layer = std::get_if<Convolution>(&step.operation)) layer->weight.reset();  // Its kernel has them packed.
  }
}

Workspace Executor::make_workspace() const {
  return {aligned_floats(plan_.arena_bytes / sizeof(float)), fallbacks_ ? fallbacks_->copy() : nullptr};
}

void Executor::run(const float* pictures, std::span<float* const> outputs, Workspace& workspace) const {
  // No step writes to the pictures or to a constant.
  std::vector<float*> starts;
  starts.reserve(plan_.buffers.size());
  for (const Buffer& buffer : plan_.buffers) {
    starts.push_back(buffer.constant ? const_cast<float*>(buffer.constant->values.data())
                                     : workspace.arena.get() + buffer.offset / bytes_of(Type::f32));
  }
  starts[kInputBuffer] = const_cast<float*>(pictures);
  for (std::size_t i = 0; i < plan_.outputs.size(); ++i) starts[plan_.outputs[i].buffer] = outputs[i];
  const auto address = [&](const View& view) { return starts[view.buffer] + view.offset; };

  std::size_t next = 0;
  const auto run_kernels = [&] {
    for (; next < kernels_.size() && kernels_[next]; ++next) {
      const Step& step = plan_.steps[next];
      Addresses addresses{.output = address(step.output)};
      for (std::size_t j = 0; j < step.inputs.size(); ++j) addresses.inputs.at(j) = address(step.inputs[j]);
      kernels_[next](addresses, workspace.threads);
    }
  };
  while (next < plan_.steps.size()) {
    const Step& step = plan_.steps[next];
    if (const auto* subgraph = std::get_if<FallbackSubgraph>(&step.operation)) {
      std::vector<Bound> inputs;
      inputs.reserve(step.inputs.size());
      for (const View& input : step.inputs) inputs.push_back({address(input), input});
      workspace.fallbacks->run(subgraph->index, inputs);
      ++next;
    } else if (const auto* fetch = std::get_if<Fetch>(&step.operation)) {
      workspace.fallbacks->fetch(*fetch, {address(step.output), step.output});
      ++next;
    } else {
      workspace.threads.with_team(run_kernels);
    }
  }
  if (workspace.fallbacks) workspace.fallbacks->release();
}

}  // namespace gsttorch::plan::cpu
