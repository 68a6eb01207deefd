// The passes that change how LibTorch runs convolutions.
#include <ATen/ops/_convolution.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/relu.h>
#include <ATen/ops/silu.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/backends/libtorch/boxed.hpp"
#include "engine/backends/libtorch/graph_passes.hpp"
#include "engine/backends/libtorch/program.hpp"
#include "engine/compiler/editing.hpp"
#include "engine/compiler/patterns.hpp"

namespace gsttorch {
namespace {

// All of PyTorch's forms of convolution come down to this. If `padding_mode` is "same", it replaces `padding`.
at::Tensor steered_convolution(const at::Tensor& input, const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                               at::IntArrayRef stride, Shape padding, const std::string& padding_mode,
                               at::IntArrayRef dilation, bool transposed, at::IntArrayRef output_padding,
                               std::int64_t groups) {
  const bool is_batch = input.dim() == weight.dim();
  at::Tensor batch = is_batch ? input : input.unsqueeze(0);
  if (padding_mode == "same") {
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

at::Tensor bias_activation(at::Tensor values, const at::Tensor& bias, std::int64_t code) {
  const auto activation = static_cast<Activation>(code);
  // A convolution's output is fresh, so aligned, and its order follows the weights'. Nothing promises that, though.
  if (values.is_cuda() && values.dim() == 4 && values.is_contiguous(at::MemoryFormat::ChannelsLast) &&
      values.storage_offset() == 0) {
    launch_bias_activation(values, bias, activation);
    return values;
  }
  values.add_(bias.view({-1, 1, 1}));
  if (activation == Activation::none) return values;
  return activation == Activation::silu ? at::silu_(values) : at::relu_(values);
}

ir::OperatorPtr own_convolution_operator(const std::string& name) {
  [[maybe_unused]] static const torch::Library& library =
      new_own_operators()
          .def("steered_convolution", &steered_convolution)
          .def("bias_activation_(Tensor(a!) values, Tensor bias, int activation) -> Tensor(a!)", &bias_activation);
  return operator_named("gsttorch::" + name);
}

// A fusable convolution, and the activation that alone reads its result, if there is one.
struct ConvolutionLayer {
  ir::Node* convolution = nullptr;
  const ir::Node* last = nullptr;  // The activation, or else the convolution.
  Activation activation = Activation::none;
  at::Tensor weight;

  ir::ValueId argument(const char* name) const { return convolution->input_named(name).value_or(-1); }
  ir::ValueId result() const { return last->outputs.at(0); }
};

Activation activation_of(const ir::Node& node) {
  if (node.is_one_of({"aten::silu", "aten::silu_"})) return Activation::silu;
  return node.is_one_of({"aten::relu", "aten::relu_"}) ? Activation::relu : Activation::none;
}

std::vector<ConvolutionLayer> convolution_layers(ir::Graph& graph) {
  const ir::Uses uses(graph);
  std::vector<ConvolutionLayer> layers;
  for (ir::Node& node : graph.body.nodes) {
    if (!ir::is_fusable_convolution(graph, node)) continue;
    const auto* weight = graph.constant_as<ir::TensorConstant>(node.inputs.at(1));
    if (weight == nullptr || weight->shape.size() != 4) continue;
    const std::vector<ir::Uses::Use>& readers = uses.of(node.outputs.at(0));
    const ir::Node* reader = readers.size() == 1 ? readers[0].user : nullptr;
    const Activation activation = reader != nullptr ? activation_of(*reader) : Activation::none;
    layers.push_back({&node, activation == Activation::none ? &node : reader, activation, tensor_of(*weight)});
  }
  return layers;
}

bool onednn_runs(at::ScalarType type) {
  if (type == at::kFloat) return true;
  const ir::OperatorPtr query = find_operator("mkldnn::_is_mkldnn_bf16_supported");
  if (type != at::kBFloat16 || !query) return false;
  Stack stack;
  query->kernel->run(stack);
  return stack.at(0).toBool();
}

std::string onednn_name(Activation activation) {
  if (activation == Activation::none) return "none";
  return activation == Activation::silu ? "swish" : "relu";
}

// Runs a copy of the graph that gives the size of each layer's input.
std::vector<ir::Constant> input_sizes(const ir::Graph& graph, const std::vector<ConvolutionLayer>& layers,
                                      const ir::Constant& pictures) {
  const ir::OperatorPtr size =
      with_kernel({.name = "aten::size"}, [](Stack& stack) { stack[0] = stack.at(0).toTensor().sizes().vec(); });
  ir::Graph probe = graph;
  probe.body.outputs.clear();
  probe.output_names.clear();
  ir::Editor editor(probe);
  for (const ConvolutionLayer& layer : layers) {
    const ir::Node& node = probe.body.nodes.at(layer.convolution - graph.body.nodes.data());
    probe.add_output("size", editor.before(node).call(size, {node.inputs.at(0)}, {ir::Type::Kind::list}));
  }
  editor.apply();
  return run_graph(probe, {&pictures, 1});
}

}  // namespace

void fuse_for_cpu(ir::Graph& graph, const ir::Constant& pictures) {
  const ir::OperatorPtr pack = find_operator("mkldnn::_reorder_convolution_weight");
  const ir::OperatorPtr fused = find_operator("mkldnn::_convolution_pointwise");
  std::vector<ConvolutionLayer> layers = convolution_layers(graph);
  std::erase_if(layers, [](const ConvolutionLayer& layer) { return !onednn_runs(layer.weight.scalar_type()); });
  if (!pack || !fused || layers.empty()) return;

  const std::vector<ir::Constant> sizes = input_sizes(graph, layers, pictures);
  const ir::ValueId no_scalars = graph.add_constant(as_constant(c10::List<std::optional<at::Scalar>>()));
  ir::Editor editor(graph);
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const ConvolutionLayer& layer = layers[i];
    if (std::get<Shape>(sizes.at(i)).size() != 4) continue;  // oneDNN takes only batches.
    const std::array geometry{layer.argument("padding"), layer.argument("stride"), layer.argument("dilation"),
                              layer.argument("groups")};
    Stack stack{layer.weight};
    for (const ir::ValueId value : geometry)
      stack.push_back(boxed(graph.values.at(value).constant.value_or(ir::None())));
    stack.push_back(boxed(sizes[i]));
    pack->kernel->run(stack);

    editor.before(*layer.convolution)
        .define(layer.result(), fused,
                {layer.convolution->inputs.at(0), graph.add_constant(as_constant(stack.at(0))), layer.argument("bias"),
                 geometry[0], geometry[1], geometry[2], geometry[3], graph.add_constant(onednn_name(layer.activation)),
                 no_scalars, graph.add_constant(ir::None())});
    editor.remove(*layer.convolution);
    editor.remove(*layer.last);
  }
  editor.apply();
}

void fuse_for_gpu(ir::Graph& graph) {
  const ir::OperatorPtr fused = own_convolution_operator("bias_activation_");
  ir::Editor editor(graph);
  for (const ConvolutionLayer& layer : convolution_layers(graph)) {
    ir::Node& convolution = *layer.convolution;
    const auto* bias = graph.constant_as<ir::TensorConstant>(convolution.inputs.at(2));
    if (bias == nullptr || bias->type != ir::DataType::fp16 || tensor_of(*bias).numel() % kChannelGroup != 0) continue;
    const ir::ValueId aligned = graph.add_constant(as_constant(tensor_of(*bias).clone(at::MemoryFormat::Contiguous)));
    convolution.inputs[2] = graph.add_constant(ir::None());
    editor.append(convolution, fused, {aligned, graph.add_constant(static_cast<std::int64_t>(layer.activation))});
    if (layer.last != &convolution) editor.bypass(*layer.last);
  }
  editor.apply();
}

void steer_convolutions(ir::Graph& graph) {
  const ir::OperatorPtr steered = own_convolution_operator("steered_convolution");
  for (ir::Node* node : ir::all_nodes(graph.body)) {
    if (!ir::is_convolution(*node)) continue;
    const auto argument = [&](const char* name, const ir::Constant& otherwise = ir::None()) {
      const std::optional<ir::ValueId> given = node->input_named(name);
      return given ? *given : graph.add_constant(otherwise);
    };
    ir::ValueId padding = argument("padding");
    ir::ValueId padding_mode = graph.add_constant(std::string());
    if (graph.kind_of(padding) == ir::Type::Kind::string)
      padding_mode = std::exchange(padding, graph.add_constant(Shape{0}));
    // Only the short forms of transposed convolutions have an output padding but do not say that they are transposed.
    const ir::ValueId transposed = argument("transposed", node->input_named("output_padding").has_value());
    node->inputs = {node->inputs.at(0),
                    node->inputs.at(1),
                    node->inputs.at(2),
                    argument("stride"),
                    padding,
                    padding_mode,
                    argument("dilation"),
                    transposed,
                    argument("output_padding", Shape{0}),
                    argument("groups")};
    node->op = steered;
  }
}

}  // namespace gsttorch
