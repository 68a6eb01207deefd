#include <ATen/ops/_convolution.h>
#include <ATen/ops/constant_pad_nd.h>

#include "engine/backends/libtorch/graph_passes.hpp"
#include "engine/backends/libtorch/own_operators.hpp"

namespace gsttorch {
namespace {

// What all of PyTorch's forms of convolution come down to. With `same`, `padding` is whatever keeps the size.
at::Tensor steered_convolution(const at::Tensor& input, const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                               at::IntArrayRef stride, Shape padding, bool same, at::IntArrayRef dilation,
                               bool transposed, at::IntArrayRef output_padding, std::int64_t groups) {
  const bool is_batch = input.dim() == weight.dim();
  at::Tensor batch = is_batch ? input : input.unsqueeze(0);
  if (same) {
    padding.clear();
    Shape uneven;  // Before and after each axis, from the last. An odd element goes after.
    for (int axis = 2; axis < weight.dim(); ++axis) {
      const std::int64_t total = (weight.size(axis) - 1) * dilation.at(dilation.size() == 1 ? 0 : axis - 2);
      padding.push_back(total / 2);
      uneven.insert(uneven.begin(), {0, total % 2});
    }
    if (std::ranges::count(uneven, 1) > 0) batch = at::constant_pad_nd(batch, uneven);
  }
  const bool is_depthwise = !transposed && batch.dim() == 4 && groups > 1 && groups == batch.size(1);
  at::Tensor result = at::_convolution(
      batch, weight, bias, stride, padding, dilation, transposed, output_padding, groups,
      /*benchmark=*/false, /*deterministic=*/false, /*cudnn_enabled=*/!is_depthwise, /*allow_tf32=*/false);
  const auto is_channels_last = [](const at::Tensor& tensor) {
    return tensor.suggest_memory_format() == at::MemoryFormat::ChannelsLast;
  };
  if (is_depthwise && batch.is_cuda() && (is_channels_last(batch) || is_channels_last(weight))) {
    result = result.contiguous(at::MemoryFormat::ChannelsLast);  // As cuDNN would give it.
  }
  return is_batch ? result : result.squeeze(0);
}

c10::Symbol steered_convolution_operator() {
  [[maybe_unused]] static const torch::Library& library =
      new_own_operators().def("steered_convolution", &steered_convolution);
  return c10::Symbol::fromQualString("gsttorch::steered_convolution");
}

}  // namespace

void steer_convolutions(Graph& graph) {
  for (Node* node : all_nodes(graph.block())) {
    if (!is_convolution(node)) continue;
    const torch::jit::WithInsertPoint here(node);
    const auto argument = [&](const char* name, const c10::IValue& otherwise = {}) {
      return node->hasNamedInput(name) ? node->namedInput(name) : graph.insertConstant(otherwise);
    };
    Value* padding = argument("padding");
    const bool by_name = padding->type()->kind() == c10::TypeKind::StringType;
    Value* same = by_name ? graph.insert(c10::aten::eq, {padding, "same"}) : graph.insertConstant(false);
    // Only the short forms of transposed convolutions have an output padding but do not say that they are transposed.
    Value* transposed = argument("transposed", node->hasNamedInput("output_padding"));
    node->output()->replaceAllUsesWith(graph.insert(
        steered_convolution_operator(), {node->input(0), node->input(1), node->input(2), argument("stride"),
                                         by_name ? graph.insertConstant(Shape{0}) : padding, same, argument("dilation"),
                                         transposed, argument("output_padding", Shape{0}), argument("groups")}));
    node->destroy();
  }
}

}  // namespace gsttorch
