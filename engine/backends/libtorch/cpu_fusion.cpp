#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/ir/constants.h>

#include "engine/backends/libtorch/graph_passes.hpp"

namespace gsttorch {
namespace {

namespace jit = torch::jit;

constexpr const char* kConvolution = "mkldnn::_convolution_pointwise";

std::optional<c10::OperatorHandle> find_operator(const char* name) {
  return c10::Dispatcher::singleton().findSchema({name, ""});
}

bool onednn_runs(at::ScalarType type) {
  if (type == at::kFloat) return true;
  const auto query = find_operator("mkldnn::_is_mkldnn_bf16_supported");
  if (type != at::kBFloat16 || !query) return false;
  jit::Stack stack;
  query->callBoxed(stack);
  return stack.at(0).toBool();
}

const char* onednn_name(Activation activation) {
  if (activation == Activation::none) return "none";
  return activation == Activation::silu ? "swish" : "relu";
}

// The size of each step's input, found by making it an output for one run.
std::vector<c10::IValue> input_sizes(Graph& graph, const std::vector<ConvolutionStep>& steps,
                                     const std::function<std::vector<c10::IValue>()>& run_once) {
  const std::size_t own_outputs = graph.outputs().size();
  for (const ConvolutionStep& step : steps) {
    const jit::WithInsertPoint here(step.convolution);
    graph.registerOutput(graph.insert(c10::aten::size, {step.convolution->input(0)}));
  }
  const std::vector<c10::IValue> outputs = run_once();
  while (graph.outputs().size() > own_outputs) graph.eraseOutput(own_outputs);
  return {outputs.begin() + static_cast<std::ptrdiff_t>(own_outputs), outputs.end()};
}

}  // namespace

std::vector<c10::IValue> fuse_for_cpu(Graph& graph, const std::function<std::vector<c10::IValue>()>& run_once) {
  const auto pack = find_operator("mkldnn::_reorder_convolution_weight");
  std::vector<ConvolutionStep> steps = convolution_steps(graph);
  std::erase_if(steps, [](const ConvolutionStep& step) { return !onednn_runs(step.weight.scalar_type()); });
  if (!pack || !find_operator(kConvolution) || steps.empty()) return {};

  const std::vector<c10::IValue> sizes = input_sizes(graph, steps, run_once);
  std::vector<c10::IValue> packed_weights;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const ConvolutionStep& step = steps[i];
    if (sizes[i].toIntList().size() != 4) continue;  // oneDNN takes only batches.
    const std::array geometry{step.argument("padding"), step.argument("stride"), step.argument("dilation"),
                              step.argument("groups")};
    jit::Stack stack{step.weight};
    for (const Value* value : geometry) stack.push_back(jit::toIValue(value).value_or(c10::IValue()));
    stack.push_back(sizes[i]);
    pack->callBoxed(stack);
    packed_weights.push_back(stack.at(0));

    const jit::WithInsertPoint here(step.convolution);
    Value* no_scalars =
        graph.insertNode(graph.createList(c10::OptionalType::create(c10::NumberType::get()), {}))->output();
    Value* fused = graph.insert(
        c10::Symbol::fromQualString(kConvolution),
        {step.convolution->input(0), graph.addInput()->setType(c10::TensorType::get()), step.argument("bias"),
         geometry[0], geometry[1], geometry[2], geometry[3], onednn_name(step.activation), no_scalars, c10::IValue()});
    step.last->output()->replaceAllUsesWith(fused);
    if (step.last != step.convolution) step.last->destroy();
    step.convolution->destroy();
  }
  return packed_weights;
}

}  // namespace gsttorch
