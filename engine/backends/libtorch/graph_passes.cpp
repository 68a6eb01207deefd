#include "engine/backends/libtorch/graph_passes.hpp"

#include <torch/csrc/jit/ir/constants.h>

#include <algorithm>
#include <string_view>
#include <unordered_set>

namespace gsttorch {
namespace {

namespace jit = torch::jit;

bool is_product(const Node* node) {
  return is_convolution(node) ||
         is_one_of(node, {"aten::linear", "aten::matmul", "aten::mm", "aten::bmm", "aten::addmm", "aten::baddbmm",
                          "aten::scaled_dot_product_attention"});
}

// These refuse a mix of types.
bool needs_one_type(const Node* node) {
  return is_product(node) ||
         is_one_of(node, {"aten::layer_norm", "aten::group_norm", "aten::grid_sampler", "aten::prelu"});
}

const c10::AliasInfo* alias_of(const Node* node, std::size_t input) {
  const c10::FunctionSchema* schema = node->maybeSchema();
  return schema != nullptr && input < schema->arguments().size() ? schema->arguments()[input].alias_info() : nullptr;
}

// Whether a result may be that input, or a view of it. The operators named here can do so though their schemas deny it.
bool may_return(const Node* node, std::size_t input) {
  if (alias_of(node, input) != nullptr) return true;
  if (is_one_of(node, {"aten::einsum"})) return input == 1;
  return input == 0 && is_one_of(node, {"aten::type_as", "aten::dropout", "aten::feature_dropout",
                                        "aten::alpha_dropout", "aten::broadcast_tensors", "aten::meshgrid",
                                        "aten::cartesian_prod", "aten::atleast_1d", "aten::atleast_2d",
                                        "aten::atleast_3d", "aten::sum_to_size", "aten::to_dense", "aten::unsafe_chunk",
                                        "aten::unsafe_split", "aten::unsafe_split_with_sizes", "aten::_unsafe_view"});
}

// Whether anything writes to the value, or to a view of it.
bool is_written(const Value* value) {
  return std::ranges::any_of(value->uses(), [](const jit::Use& use) {
    const c10::AliasInfo* alias = alias_of(use.user, use.offset);
    return (alias != nullptr && alias->isWrite()) ||
           (may_return(use.user, use.offset) && std::ranges::any_of(use.user->outputs(), is_written));
  });
}

std::optional<at::Tensor> constant_tensor(Value* value) {
  const auto constant = jit::toIValue(value);
  return constant && constant->isTensor() ? std::optional(constant->toTensor()) : std::nullopt;
}

// A product with a handful of weights is arithmetic on coordinates, like YOLOv8's weighted mean of 16 distances.
bool is_heavy(Node* node) {
  constexpr int kHandful = 64;
  if (!is_product(node)) return false;
  const std::optional<at::Tensor> weight = constant_tensor(node->input(1));
  return !weight || weight->numel() > kHandful;
}

at::Tensor moved(const at::Tensor& tensor, at::Device device) {
  // Scalars stay on the host: traces compute sizes with them, and reading one back would stall the GPU.
  return tensor.to(tensor.dim() == 0 ? at::Device(at::kCPU) : device,
                   tensor.is_floating_point() ? at::kFloat : tensor.scalar_type());
}

void move_constant(Node* node, at::Device device) {
  const auto constant = jit::toIValue(node->output());
  if (!constant) return;
  if (constant->isDevice()) {
    node->s_(c10::attr::value, device.str());
  } else if (constant->isTensor() && constant->toTensor().defined()) {
    node->t_(c10::attr::value, moved(constant->toTensor(), device));
    node->output()->setType(c10::TensorType::get());
  } else if (constant->isTensorList()) {
    c10::List<at::Tensor> tensors;
    for (const at::Tensor& tensor : constant->toTensorVector()) tensors.push_back(moved(tensor, device));
    node->ival_(c10::attr::value, tensors);
  }
}

// A script that names no device makes its tensors on the CPU, away from its constants. Scalars may stay there.
void name_device(Graph& graph, Node* node, at::Device device) {
  const bool from_list =
      is_one_of(node, {"aten::tensor", "aten::as_tensor", "aten::zeros", "aten::ones", "aten::full", "aten::empty"}) &&
      node->input(0)->type()->kind() == c10::TypeKind::ListType;
  if (!from_list && !is_one_of(node, {"aten::arange", "aten::linspace", "aten::eye"})) return;
  const auto size = jit::toIValue(node->input(0));
  const c10::FunctionSchema* schema = node->maybeSchema();
  const std::optional<int> index = schema != nullptr ? schema->argumentIndexWithName("device") : std::nullopt;
  if (!index || !node->input(*index)->mustBeNone() || (size && size->isList() && size->toListRef().empty())) return;
  const jit::WithInsertPoint here(node);
  node->replaceInput(*index, graph.insertConstant(device));
}

// A file traced at 16 bits names that type in its casts and in the tensors that it makes.
void widen_named_type(Graph& graph, Node* node) {
  const c10::FunctionSchema* schema = node->maybeSchema();
  const std::optional<int> index = schema != nullptr ? schema->argumentIndexWithName("dtype") : std::nullopt;
  const auto type = index ? jit::toIValue(node->input(*index)) : std::nullopt;
  if (!type || !type->isInt() || !at::isReducedFloatingType(type->toScalarType())) return;
  const jit::WithInsertPoint here(node);
  node->replaceInput(*index, graph.insertConstant(at::kFloat));
}

Value* cast(Graph& graph, Value* value, at::ScalarType type) {
  return graph.insert(c10::aten::to, {value, c10::IValue(type)});
}

void cast_inputs(Graph& graph, Node* node, at::ScalarType type, bool channels_last) {
  const jit::WithInsertPoint here(node);
  // Attention's fourth input is a mask, which may be boolean.
  const std::size_t count = std::min<std::size_t>(node->inputs().size(), is_product(node) ? 3 : 4);
  for (std::size_t i = 0; i < node->inputs().size(); ++i) {
    Value* input = node->input(i);
    if (input->type()->kind() != c10::TypeKind::TensorType) continue;
    if (const std::optional<at::Tensor> constant = constant_tensor(input)) {
      if (!constant->is_floating_point()) continue;
      const bool reorder = channels_last && constant->dim() == 4;
      const auto order = reorder ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Preserve;
      node->replaceInput(i, graph.insertConstant(constant->to(type, false, reorder, order)));
    } else if (i < count) {
      node->replaceInput(i, cast(graph, input, type));
    }
  }
}

Activation activation_of(const Node* node) {
  if (is_one_of(node, {"aten::silu", "aten::silu_"})) return Activation::silu;
  return is_one_of(node, {"aten::relu", "aten::relu_"}) ? Activation::relu : Activation::none;
}

// Its name without the last underscore gives the same values in a new tensor.
bool has_copying_twin(const Node* node) {
  return is_one_of(
      node, {"aten::abs_",         "aten::add_",       "aten::celu_",     "aten::clamp_",      "aten::clamp_max_",
             "aten::clamp_min_",   "aten::div_",       "aten::elu_",      "aten::exp_",        "aten::gelu_",
             "aten::hardsigmoid_", "aten::hardswish_", "aten::hardtanh_", "aten::leaky_relu_", "aten::mish_",
             "aten::mul_",         "aten::neg_",       "aten::pow_",      "aten::relu6_",      "aten::relu_",
             "aten::selu_",        "aten::sigmoid_",   "aten::silu_",     "aten::sqrt_",       "aten::sub_",
             "aten::tanh_",        "aten::threshold_"});
}

// Whether its one reader is all that can see its memory.
bool is_private(const Value* value) {
  const Node* maker = value->node();
  if (value->uses().size() != 1 || !maker->kind().is_aten() || maker->maybeSchema() == nullptr) return false;
  if (value->uses()[0].user->owningBlock() != maker->owningBlock()) return false;
  if (is_one_of(maker, {"aten::to", "aten::type_as", "aten::contiguous", "aten::view", "aten::permute"}))
    return is_private(maker->input(0));
  for (std::size_t input = 0; input < maker->inputs().size(); ++input) {
    if (may_return(maker, input)) return false;
  }
  return true;
}

}  // namespace

std::unordered_set<const Value*> reachable(std::vector<const Value*> pending,
                                           const std::unordered_multimap<const Value*, const Value*>& links) {
  std::unordered_set<const Value*> reached;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!reached.insert(value).second) continue;
    for (auto [other, end] = links.equal_range(value); other != end; ++other) pending.push_back(other->second);
  }
  return reached;
}

bool is_one_of(const Node* node, std::initializer_list<std::string_view> kinds) {
  return std::ranges::count(kinds, std::string_view(node->kind().toQualString())) > 0;
}

bool is_convolution(const Node* node) {
  return is_one_of(
      node, {"aten::_convolution", "aten::convolution", "aten::_convolution_mode", "aten::conv1d", "aten::conv2d",
             "aten::conv3d", "aten::conv_transpose1d", "aten::conv_transpose2d", "aten::conv_transpose3d"});
}

bool is_plain_convolution(Node* node) {
  if (!is_one_of(node, {"aten::_convolution", "aten::conv2d"}) || !is_heavy(node)) return false;
  const auto constant = [](Value* value) { return value->node()->kind() == c10::prim::Constant; };
  if (!std::ranges::all_of(node->inputs().slice(1), constant)) return false;
  if (node->hasNamedInput("transposed") && jit::constant_as<bool>(node->namedInput("transposed")) != false)
    return false;
  const auto is_pair = [&](const char* name) {
    const auto list = jit::toIValue(node->namedInput(name));
    return list && list->isIntList() && list->toIntList().size() == 2;
  };
  return is_pair("stride") && is_pair("padding") && is_pair("dilation");
}

void avoid_aliases(Graph& graph) {
  for (Node* node : all_nodes(graph.block())) {
    if (!has_copying_twin(node) || !is_private(node->input(0))) continue;
    const std::string name = node->kind().toQualString();
    node->replaceWithNewSymbol(c10::Symbol::fromQualString(name.substr(0, name.size() - 1)));
    node->destroy();
  }
  const std::unordered_set<const Value*> written = written_values(graph);
  for (Node* node : all_nodes(graph.block())) {
    const bool to_sizes = node->kind() == c10::aten::view && node->input(1)->type()->kind() == c10::TypeKind::ListType;
    if ((!to_sizes && node->kind() != c10::aten::view_as) || written.contains(node->output())) continue;
    node->replaceWithNewSymbol(to_sizes ? c10::aten::reshape : c10::aten::reshape_as);
    node->destroy();
  }
}

std::unordered_set<const Value*> written_values(Graph& graph) {
  std::unordered_multimap<const Value*, const Value*> sharing;
  std::vector<const Value*> pending;
  const auto share = [&](const Value* value, const Node* node) {
    if (value->type()->isSubtypeOf(*c10::NumberType::get()) || value->type()->kind() == c10::TypeKind::BoolType) return;
    for (const Value* output : node->outputs()) sharing.insert({{value, output}, {output, value}});
  };
  for (const Node* node : all_nodes(graph.block())) {
    for (std::size_t i = 0; i < node->inputs().size(); ++i) {
      const c10::AliasInfo* alias = alias_of(node, i);
      if (may_return(node, i) || node->maybeSchema() == nullptr) share(node->input(i), node);
      if (alias != nullptr && alias->isWrite()) pending.push_back(node->input(i));
    }
    for (const jit::Block* inner : node->blocks()) {
      for (const Value* value : inner->inputs()) share(value, node);
      for (const Value* value : inner->outputs()) share(value, node);
    }
  }
  return reachable(std::move(pending), sharing);
}

std::vector<Node*> all_nodes(jit::Block* block) {
  std::vector<Node*> nodes;
  for (Node* node : block->nodes()) {
    nodes.push_back(node);
    for (jit::Block* inner : node->blocks()) std::ranges::copy(all_nodes(inner), std::back_inserter(nodes));
  }
  return nodes;
}

bool keeps_state(Graph& graph) {
  return std::ranges::any_of(all_nodes(graph.block()), [](const Node* node) {
    if (node->kind() == c10::prim::Constant) return is_written(node->output());
    return is_one_of(node, {"prim::SetAttr", "prim::GetAttr"});  // Freezing leaves only those that are written to.
  });
}

void drop_warnings(Graph& graph) {
  for (Node* node : all_nodes(graph.block())) {
    if (node->kind() == c10::aten::warn) node->destroy();
  }
}

void move_to(Graph& graph, at::Device device) {
  for (Node* node : all_nodes(graph.block())) {
    if (node->kind() == c10::prim::Constant) {
      move_constant(node, device);
    } else if (is_one_of(node, {"aten::cuda", "aten::cpu"})) {
      node->output()->replaceAllUsesWith(node->input(0));
      node->destroy();
    } else {
      name_device(graph, node, device);
      widen_named_type(graph, node);
    }
  }
}

void lower_precision(Graph& graph, at::ScalarType type, bool channels_last) {
  const std::vector<Node*> nodes = all_nodes(graph.block());
  std::unordered_set<const Node*> leads_to_heavy;
  const auto feeds_heavy = [&](const Value* value) {
    return std::ranges::any_of(value->uses(), [&](const jit::Use& use) { return leads_to_heavy.contains(use.user); });
  };
  std::unordered_set<const Node*> last_heavy;
  for (Node* node : std::vector(nodes.rbegin(), nodes.rend())) {
    const bool feeds = std::ranges::any_of(node->outputs(), feeds_heavy);
    if (feeds || is_heavy(node)) leads_to_heavy.insert(node);
    if (!feeds && is_heavy(node)) last_heavy.insert(node);
  }
  for (Node* node : nodes) {
    const bool heavy = is_heavy(node);
    if (needs_one_type(node))
      cast_inputs(graph, node, heavy ? type : at::kFloat, channels_last && heavy && is_convolution(node));
    if (type == at::kFloat || !last_heavy.contains(node)) continue;
    const jit::WithInsertPoint after(node->next());
    Value* wide = cast(graph, node->output(), at::kFloat);
    node->output()->replaceAllUsesAfterNodeWith(wide->node(), wide);
  }
}

std::vector<ConvolutionStep> convolution_steps(Graph& graph) {
  std::vector<ConvolutionStep> steps;
  for (Node* node : graph.nodes()) {
    if (!is_plain_convolution(node)) continue;
    const std::optional<at::Tensor> weight = constant_tensor(node->input(1));
    if (!weight || weight->dim() != 4) continue;
    const jit::use_list& uses = node->output()->uses();
    const auto activation = uses.size() == 1 ? activation_of(uses[0].user) : Activation::none;
    Node* last = activation == Activation::none ? node : uses[0].user;
    steps.push_back({node, last, activation, *weight, constant_tensor(node->input(2))});
  }
  return steps;
}

}  // namespace gsttorch
