#include <ATen/ops/relu.h>
#include <ATen/ops/silu.h>
#include <c10/cuda/CUDAGuard.h>

#include "engine/backends/libtorch/graph_passes.hpp"
#include "engine/backends/libtorch/own_operators.hpp"

namespace gsttorch {
namespace {

at::Tensor bias_activation(at::Tensor values, const at::Tensor& bias, std::int64_t code) {
  const c10::cuda::CUDAGuard on_its_gpu(values.device());
  const auto activation = static_cast<Activation>(code);
  // A convolution's output is fresh, so aligned, and its order follows the weights'. Nothing promises that, though.
  if (values.dim() != 4 || !values.is_contiguous(at::MemoryFormat::ChannelsLast) || values.storage_offset() != 0) {
    values.add_(bias.view({-1, 1, 1}));
    if (activation == Activation::none) return values;
    return activation == Activation::silu ? at::silu_(values) : at::relu_(values);
  }
  cuda::bias_activation(DevicePointer<HalfBits>(static_cast<HalfBits*>(values.data_ptr())),
                        values.numel() / bias.numel(), static_cast<int>(bias.numel()),
                        DevicePointer<const HalfBits>(static_cast<const HalfBits*>(bias.const_data_ptr())), activation,
                        c10::cuda::getCurrentCUDAStream(values.device().index()).stream());
  return values;
}

c10::Symbol bias_activation_operator() {
  [[maybe_unused]] static const torch::Library& library = new_own_operators().def(
      "bias_activation_(Tensor(a!) values, Tensor bias, int activation) -> Tensor(a!)", &bias_activation);
  return c10::Symbol::fromQualString("gsttorch::bias_activation_");
}

}  // namespace

void fuse_for_gpu(Graph& graph) {
  for (const ConvolutionStep& step : convolution_steps(graph)) {
    if (!step.bias || step.bias->scalar_type() != at::kHalf || step.bias->numel() % kChannelGroup != 0) continue;
    const torch::jit::WithInsertPoint before(step.convolution);
    Value* bias = graph.insertConstant(step.bias->clone(at::MemoryFormat::Contiguous));
    step.convolution->replaceInput(2, graph.insertConstant(c10::IValue()));

    const torch::jit::WithInsertPoint after(step.convolution->next());
    Value* fused = graph.insert(bias_activation_operator(),
                                {step.convolution->output(), bias, static_cast<std::int64_t>(step.activation)});
    step.last->output()->replaceAllUsesAfterNodeWith(fused->node(), fused);
    if (step.last != step.convolution) step.last->destroy();
  }
}

}  // namespace gsttorch
