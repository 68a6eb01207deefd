// A confidence threshold is told from other comparisons, such as of overlaps or of proposals, by what it compares:
// numbers that reach the model's output.
#include "engine/model/torchscript/inner_selection.hpp"

#include <torch/csrc/jit/ir/constants.h>

#include <bit>

#include "engine/backends/libtorch/graph_passes.hpp"
#include "engine/backends/libtorch/own_operators.hpp"

namespace gsttorch {
namespace {

using Sources = std::unordered_multimap<const Value*, const Value*>;

// Its result is some or all of its first input, in another shape or type.
bool rearranges(const Node* node) {
  return is_one_of(node, {"aten::select",     "aten::slice",        "aten::narrow",           "aten::view",
                          "aten::view_as",    "aten::reshape",      "aten::flatten",          "aten::squeeze",
                          "aten::unsqueeze",  "aten::permute",      "aten::transpose",        "aten::t",
                          "aten::expand",     "aten::expand_as",    "aten::contiguous",       "aten::clone",
                          "aten::detach",     "aten::to",           "aten::type_as",          "aten::unbind",
                          "aten::split",      "aten::chunk",        "aten::split_with_sizes", "aten::__getitem__",
                          "prim::ListUnpack", "prim::ConstantChunk"});
}

bool takes_best(const Node* node) {
  return is_one_of(node, {"aten::max", "aten::amax"});
}

// The numbers in its results come from its first input.
bool passes_first(const Node* node) {
  return rearranges(node) || takes_best(node) ||
         is_one_of(node, {"aten::index",          "aten::index_select",  "aten::gather",
                          "aten::take_along_dim", "aten::masked_select", "aten::masked_fill",
                          "aten::topk",           "aten::sort",          "aten::cat",
                          "aten::concat",         "aten::hstack",        "aten::column_stack",
                          "aten::stack",          "aten::pad",           "aten::constant_pad_nd",
                          "aten::repeat",         "aten::threshold",     "prim::TupleUnpack",
                          "prim::TupleIndex",     "prim::unchecked_cast"});
}

// They may come from any input. A score is multiplied by a mask, or by a probability that then bounds it.
bool passes_any(const Node* node) {
  return is_one_of(node, {"aten::mul", "aten::where", "aten::index_put", "aten::slice_scatter", "aten::select_scatter",
                          "prim::ListConstruct", "prim::TupleConstruct", "prim::DictConstruct"});
}

bool writes_to_first(const Node* node) {
  return is_one_of(node, {"aten::copy_", "aten::index_put_", "aten::mul_", "aten::masked_fill_", "aten::append",
                          "aten::extend", "aten::_set_item"});
}

void link_blocks(const Node* node, Sources& sources) {
  // A loop's first two inputs, and the first of its block's inputs and outputs, only count its rounds.
  const bool loops = node->kind() == c10::prim::Loop;
  for (const torch::jit::Block* block : node->blocks()) {
    for (std::size_t i = 0; i < node->outputs().size(); ++i) {
      sources.emplace(node->output(i), block->outputs().at(loops ? i + 1 : i));
      if (!loops) continue;
      sources.emplace(node->output(i), node->input(i + 2));
      sources.emplace(block->inputs().at(i + 1), node->output(i));
    }
  }
}

void link_write(const Node* node, Sources& sources) {
  for (const Value* output : node->outputs()) sources.emplace(output, node->input(0));
  for (const Value* whole = node->input(0);; whole = whole->node()->input(0)) {
    for (const Value* written : node->inputs().slice(1)) sources.emplace(whole, written);
    if (!rearranges(whole->node())) return;
  }
}

// For each value, those whose numbers it may hold.
Sources sources_in(const std::vector<Node*>& nodes) {
  Sources sources;
  for (const Node* node : nodes) {
    if (is_one_of(node, {"prim::If", "prim::Loop"})) link_blocks(node, sources);
    if (writes_to_first(node)) link_write(node, sources);
    if (!passes_first(node) && !passes_any(node)) continue;
    for (const Value* output : node->outputs()) {
      for (const Value* input : passes_any(node) ? node->inputs() : node->inputs().slice(0, 1)) {
        sources.emplace(output, input);
      }
    }
  }
  return sources;
}

// Code around NMS often compares each row's best score first, and picks that score again for its output.
bool is_reported(const Value* value, const std::unordered_set<const Value*>& reported, bool around_nms) {
  if (value->node()->kind() == c10::prim::Param) return false;
  if (reported.contains(value)) return true;
  const Node* maker = value->node();
  return (rearranges(maker) || (around_nms && takes_best(maker))) && is_reported(maker->input(0), reported, around_nms);
}

bool marks_higher(const Node* node) {
  return is_one_of(node, {"aten::gt", "aten::ge", "aten::greater", "aten::greater_equal"});
}

// As in scores[scores < 0.25] = 0.
bool strikes_out_lower(const Node* node) {
  if (!is_one_of(node, {"aten::lt", "aten::le", "aten::less", "aten::less_equal"})) return false;
  const auto first_user = [](const Node* maker) -> const Node* {
    return maker->outputs().size() == 1 && maker->output()->hasUses() ? maker->output()->uses().front().user : nullptr;
  };
  const Node* user = first_user(node);
  while (user != nullptr && (rearranges(user) || user->kind() == c10::prim::ListConstruct)) user = first_user(user);
  if (user == nullptr) return false;
  return is_one_of(user, {"aten::masked_fill", "aten::masked_fill_", "aten::index_put", "aten::index_put_",
                          "aten::bitwise_not", "aten::logical_not"}) ||
         (user->kind() == c10::aten::where && user->inputs().size() == 3);
}

// The constant that the node compares a tensor with, if it can be a probability.
std::optional<double> bar_of(const Node* node) {
  if (!marks_higher(node) && !strikes_out_lower(node) && node->kind() != c10::aten::threshold) return std::nullopt;
  const std::optional<c10::IValue> constant = torch::jit::toIValue(node->input(1));
  if (!constant || node->input(0)->type()->kind() != c10::TypeKind::TensorType) return std::nullopt;
  double bar = constant->isDouble() ? constant->toDouble() : 0;
  if (constant->isTensor() && constant->toTensor().dim() == 0) bar = constant->toTensor().item<double>();
  return bar > 0 && bar < 1 ? std::optional(bar) : std::nullopt;
}

// It takes the scores only so that nothing folds it into a constant.
double inner_threshold(const at::Tensor& /*scores*/, double constant, std::int64_t address) {
  return std::bit_cast<const InnerThreshold*>(address)->in_place_of(constant);
}

void follow(Node* comparison, double constant, const InnerThreshold& threshold) {
  [[maybe_unused]] static const torch::Library& library =
      new_own_operators().def("inner_threshold(Tensor scores, float constant, int address) -> float", &inner_threshold);
  const torch::jit::WithInsertPoint here(comparison);
  comparison->replaceInput(
      1, comparison->owningGraph()->insert(
             c10::Symbol::fromQualString("gsttorch::inner_threshold"),
             {comparison->input(0), c10::IValue(constant), c10::IValue(std::bit_cast<std::int64_t>(&threshold))}));
}

// A model that has overflowed would otherwise seem to have found nothing.
void let_nan_through(Node* comparison) {
  Graph& graph = *comparison->owningGraph();
  const torch::jit::WithInsertPoint after(comparison->next());
  Value* broken = graph.insert(c10::aten::isnan, {comparison->input(0)});
  Value* either = graph.insert(c10::aten::logical_or, {comparison->output(), broken});
  comparison->output()->replaceAllUsesAfterNodeWith(either->node(), either);
}

GraphSelection operators_in(const std::vector<Node*>& nodes) {
  const auto has = [&](std::initializer_list<std::string_view> kinds) {
    return std::ranges::any_of(nodes, [&](const Node* node) { return is_one_of(node, kinds); });
  };
  const auto finds_places = [](const Node* node) {
    return node->kind() == c10::aten::where && node->inputs().size() == 1;
  };
  GraphSelection found;
  found.suppresses = has({"gsttorch::nms"});
  found.waits = found.suppresses || has({"aten::nonzero", "aten::nonzero_numpy", "aten::masked_select"}) ||
                std::ranges::any_of(nodes, finds_places);
  found.ranks = found.waits || has({"aten::topk", "aten::sort", "aten::argsort"});
  found.compares = has({"aten::gt", "aten::ge", "aten::lt", "aten::le", "aten::greater", "aten::greater_equal",
                        "aten::less", "aten::less_equal", "aten::threshold", "aten::hardshrink"});
  return found;
}

}  // namespace

GraphSelection open_selection(Graph& graph) {
  const std::vector<Node*> nodes = all_nodes(graph.block());
  GraphSelection found = operators_in(nodes);
  if (!found.compares) return found;
  const std::unordered_set<const Value*> reported =
      reachable({graph.outputs().begin(), graph.outputs().end()}, sources_in(nodes));
  std::vector<std::pair<Node*, double>> thresholds;
  double highest = 0;
  for (Node* node : nodes) {
    const std::optional<double> bar = bar_of(node);
    if (!bar || !is_reported(node->input(0), reported, found.suppresses)) continue;
    thresholds.emplace_back(node, *bar);
    highest = std::max(highest, *bar);
  }
  if (thresholds.empty()) return found;
  found.threshold = std::make_shared<InnerThreshold>(static_cast<float>(highest));
  for (const auto& [node, bar] : thresholds) {
    follow(node, bar, *found.threshold);
    if (marks_higher(node)) let_nan_through(node);
  }
  return found;
}

}  // namespace gsttorch
