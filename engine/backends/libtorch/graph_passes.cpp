// The passes for aliases, the device and the precision.
#include "engine/backends/libtorch/graph_passes.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "engine/backends/libtorch/boxed.hpp"
#include "engine/backends/libtorch/program.hpp"
#include "engine/compiler/aliases.hpp"
#include "engine/compiler/editing.hpp"
#include "engine/compiler/patterns.hpp"

namespace gsttorch {
namespace {

// The operator that gives the same values in a new tensor, or null.
ir::OperatorPtr out_of_place_variant(const ir::Node& node) {
  const std::string& name = node.op->name;
  if (name == "aten::pow_") return find_operator("aten::pow", "Tensor_" + node.op->overload);
  const bool has_variant = node.is_one_of(
      {"aten::abs_",         "aten::add_",       "aten::celu_",     "aten::clamp_",      "aten::clamp_max_",
       "aten::clamp_min_",   "aten::div_",       "aten::elu_",      "aten::exp_",        "aten::gelu_",
       "aten::hardsigmoid_", "aten::hardswish_", "aten::hardtanh_", "aten::leaky_relu_", "aten::mish_",
       "aten::mul_",         "aten::neg_",       "aten::relu6_",    "aten::relu_",       "aten::selu_",
       "aten::sigmoid_",     "aten::silu_",      "aten::sqrt_",     "aten::sub_",        "aten::tanh_",
       "aten::threshold_"});
  return has_variant ? find_operator(name.substr(0, name.size() - 1), node.op->overload) : nullptr;
}

at::Tensor moved(const at::Tensor& tensor, at::Device device) {
  // Scalars stay on the host: traces compute sizes with them, and reading one back would stall the GPU.
  return tensor.to(tensor.dim() == 0 ? at::Device(at::kCPU) : device,
                   tensor.is_floating_point() ? at::kFloat : tensor.scalar_type());
}

void move_constant(ir::Constant& constant, at::Device device) {
  const c10::IValue value = boxed(constant);
  if (value.isDevice()) {
    constant = as_constant(device);
  } else if (value.isTensor() && value.toTensor().defined()) {
    constant = as_constant(moved(value.toTensor(), device));
  } else if (value.isTensorList() || value.isOptionalTensorList()) {
    // An index on the host would be copied on every run, which a CUDA graph cannot record.
    c10::impl::GenericList tensors(value.toList().elementType());
    for (const c10::IValue& element : value.toListRef())
      tensors.push_back(element.isTensor() ? moved(element.toTensor(), device) : element);
    constant = as_constant(tensors);
  }
}

// A script that names no device makes its tensors on the CPU, away from its constants. Scalars may stay there.
void name_device(ir::Graph& graph, ir::Node& node, at::Device device) {
  const bool from_list =
      node.is_one_of({"aten::tensor", "aten::as_tensor", "aten::zeros", "aten::ones", "aten::full", "aten::empty"}) &&
      graph.kind_of(node.inputs.at(0)) == ir::Type::Kind::list;
  if (!from_list && !node.is_one_of({"aten::arange", "aten::linspace", "aten::eye"})) return;
  const std::optional<std::size_t> index = node.op->index_of("device");
  if (!index || graph.constant_as<ir::None>(node.inputs.at(*index)) == nullptr) return;
  if (const auto* size = graph.constant_as<Shape>(node.inputs[0]); size != nullptr && size->empty()) return;
  node.inputs[*index] = graph.add_constant(as_constant(device));
}

// A file traced at 16 bits names that type in its casts and in the tensors that it makes.
void name_fp32(ir::Graph& graph, ir::Node& node) {
  const std::optional<std::size_t> index = node.op->index_of("dtype");
  const auto* type = index ? graph.constant_as<std::int64_t>(node.inputs.at(*index)) : nullptr;
  if (!index || type == nullptr || !at::isReducedFloatingType(static_cast<at::ScalarType>(*type))) return;
  node.inputs[*index] = graph.add_constant(as_constant(at::kFloat));
}

// These refuse a mix of types.
bool needs_one_type(const ir::Node& node) {
  return ir::is_product(node) ||
         node.is_one_of({"aten::layer_norm", "aten::group_norm", "aten::grid_sampler", "aten::prelu"});
}

// The values from which a layer's product is computed.
ir::ValueSet values_that_feed_layers(const ir::Graph& graph) {
  ir::ValueEdges sources;
  std::vector<ir::ValueId> read;
  for (const ir::Node* node : ir::all_nodes(graph.body)) {
    if (ir::is_layer_product(graph, *node)) read.insert(read.end(), node->inputs.begin(), node->inputs.end());
    for (const ir::ValueId output : node->outputs) {
      for (const ir::ValueId input : node->inputs) sources.emplace(output, input);
      for (const ir::Block& block : node->blocks) {
        for (const ir::ValueId result : block.outputs) sources.emplace(output, result);
      }
    }
  }
  return ir::reachable(std::move(read), sources);
}

// Whether it has one value for each of a layer's channels, and 16 bits can hold those. A few may be coordinates.
bool suits_16_bit_channels(const ir::TensorConstant& constant) {
  const Shape& shape = constant.shape;
  const at::Tensor& tensor = tensor_of(constant);
  if (constant.type != ir::DataType::fp32 || shape.size() < 3 || shape[shape.size() - 3] != tensor.numel() ||
      tensor.numel() < 8)
    return false;
  return std::ranges::all_of(values_of(constant).values, [](float value) { return std::abs(value) < 1e4F; });
}

// What attention adds to its scores. A mask's -3e38 must not become an infinity, or a row that is wholly masked would
// have no softmax.
at::Tensor as_mask(const at::Tensor& mask, at::ScalarType type) {
  if (mask.scalar_type() == at::kBool) return mask.to(type).log();
  if (mask.scalar_type() == type) return mask;
  constexpr double kLargest = 3e4;  // It leaves room for the score.
  return (type == at::kHalf ? mask.where(mask.isinf(), mask.clamp(-kLargest, kLargest)) : mask).to(type);
}

class Caster {
 public:
  explicit Caster(ir::Graph& graph) : graph_(graph), editor_(graph) {}

  void cast_inputs(ir::Node& node, at::ScalarType type, bool channels_last) {
    const std::size_t count = ir::is_product(node) ? 3 : 4;
    if (node.is("aten::scaled_dot_product_attention")) cast_mask(node, type);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      ir::ValueId& input = node.inputs[i];
      if (const auto* constant = graph_.constant_as<ir::TensorConstant>(input)) {
        const at::Tensor& tensor = tensor_of(*constant);
        if (!tensor.is_floating_point()) continue;
        const bool reorder = channels_last && tensor.dim() == 4;
        const auto order = reorder ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Preserve;
        input = graph_.add_constant(as_constant(tensor.to(type, false, reorder, order)));
      } else if (i < count && graph_.kind_of(input) == ir::Type::Kind::tensor) {
        input = editor_.before(node).call(cast_, {input, graph_.add_constant(as_constant(type))});
      }
    }
  }

  // In fp32 they would widen the layer's result, which would then be written and read at twice the size.
  void cast_channel_constants(ir::Node& node, at::ScalarType type) {
    for (ir::ValueId& input : node.inputs) {
      const auto* constant = graph_.constant_as<ir::TensorConstant>(input);
      if (constant != nullptr && suits_16_bit_channels(*constant))
        input = graph_.add_constant(as_constant(tensor_of(*constant).to(type)));
    }
  }

  void cast_result(ir::Node& node, at::ScalarType type) {
    editor_.append(node, cast_, {graph_.add_constant(as_constant(type))});
  }

  void apply() { editor_.apply(); }

 private:
  // Only a run tells whether a mask that is no constant is boolean. As a primitive, the cast has a known shape.
  void cast_mask(ir::Node& attention, at::ScalarType type) {
    ir::ValueId& mask = attention.inputs.at(3);
    if (const auto* constant = graph_.constant_as<ir::TensorConstant>(mask)) {
      mask = graph_.add_constant(as_constant(as_mask(tensor_of(*constant), type)));
    } else if (graph_.kind_of(mask) == ir::Type::Kind::tensor) {
      const auto cast = [type](Stack& stack) { stack[0] = as_mask(stack.at(0).toTensor(), type); };
      mask = editor_.before(attention).call(with_kernel({.name = "prim::CastMask", .aliases_everything = true}, cast),
                                            {mask});
    }
  }

  ir::Graph& graph_;
  ir::Editor editor_;
  ir::OperatorPtr cast_ = operator_named("aten::to", "dtype");
};

}  // namespace

void functionalize(ir::Graph& graph) {
  const ir::Uses uses(graph);
  const std::vector<ir::Node*> nodes = ir::all_nodes(graph.body);
  for (ir::Node* node : nodes) {
    ir::OperatorPtr variant = out_of_place_variant(*node);
    if (variant && ir::is_unshared(uses, node->inputs.at(0))) node->op = std::move(variant);
  }
  const ir::ValueSet written = ir::written_values(graph);
  const ir::OperatorPtr reshape = operator_named("aten::reshape");
  const ir::OperatorPtr reshape_as = operator_named("aten::reshape_as");
  for (ir::Node* node : nodes) {
    const bool to_sizes = node->is("aten::view") && node->op->overload.empty();
    if ((to_sizes || node->is("aten::view_as")) && !written.contains(node->outputs.at(0)))
      node->op = to_sizes ? reshape : reshape_as;
  }
}

void move_to(ir::Graph& graph, const Device& device) {
  const at::Device place = torch_device(device);
  for (ir::Value& value : graph.values) {
    if (value.constant) move_constant(*value.constant, place);
  }
  ir::Editor editor(graph);
  for (ir::Node* node : ir::all_nodes(graph.body)) {
    if (node->is_one_of({"aten::cuda", "aten::cpu"})) editor.bypass(*node);
    name_device(graph, *node, place);
    name_fp32(graph, *node);
  }
  editor.apply();
}

void lower_precision(ir::Graph& graph, Precision precision, bool channels_last) {
  const at::ScalarType type = torch_type(precision);
  const ir::ValueSet feeding = values_that_feed_layers(graph);
  Caster caster(graph);
  for (ir::Node* node : ir::all_nodes(graph.body)) {
    const bool feeds_a_layer = !node->outputs.empty() && feeding.contains(node->outputs[0]);
    if (type != at::kFloat && feeds_a_layer && node->is_one_of({"aten::add", "aten::sub", "aten::mul", "aten::div"}))
      caster.cast_channel_constants(*node, type);
    if (!needs_one_type(*node)) continue;
    const bool is_layer = ir::is_layer_product(graph, *node);
    caster.cast_inputs(*node, is_layer ? type : at::kFloat, channels_last && is_layer && ir::is_convolution(*node));
    if (type != at::kFloat && is_layer && !feeds_a_layer) caster.cast_result(*node, at::kFloat);
  }
  caster.apply();
  ir::remove_dead_code(graph);  // It frees the weights that have been converted.
}

}  // namespace gsttorch
