#include "engine/compiler/aliases.hpp"

#include <algorithm>
#include <utility>

namespace gsttorch::ir {
namespace {

bool writes_to(const Node& node, std::size_t input) {
  return input < node.op->parameters.size() && node.op->parameters[input].is_written;
}

// Whether a result may be that input, or a view of it. The operators named here can do so though their schemas deny it.
bool may_return(const Node& node, std::size_t input) {
  if (input < node.op->parameters.size() && node.op->parameters[input].is_aliased) return true;
  if (node.is("aten::einsum")) return input == 1;
  return input == 0 && node.is_one_of({"aten::type_as", "aten::dropout", "aten::feature_dropout", "aten::alpha_dropout",
                                       "aten::broadcast_tensors", "aten::meshgrid", "aten::cartesian_prod",
                                       "aten::atleast_1d", "aten::atleast_2d", "aten::atleast_3d", "aten::sum_to_size",
                                       "aten::to_dense", "aten::unsafe_chunk", "aten::unsafe_split",
                                       "aten::unsafe_split_with_sizes", "aten::_unsafe_view"});
}

// Whether anything writes to the value, or to a view of it.
bool is_written(const Uses& uses, ValueId value) {
  return std::ranges::any_of(uses.of(value), [&](const Uses::Use& use) {
    if (use.user == nullptr) return false;
    if (writes_to(*use.user, use.index)) return true;
    return may_return(*use.user, use.index) &&
           std::ranges::any_of(use.user->outputs, [&](ValueId view) { return is_written(uses, view); });
  });
}

}  // namespace

ValueSet reachable(std::vector<ValueId> pending, const ValueEdges& edges) {
  ValueSet reached;
  while (!pending.empty()) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (!reached.insert(value).second) continue;
    for (auto [edge, end] = edges.equal_range(value); edge != end; ++edge) pending.push_back(edge->second);
  }
  return reached;
}

ValueEdges sharing_of(const Graph& graph) {
  ValueEdges sharing;
  const auto share = [&](ValueId value, const Node& node) {
    if (!graph.values.at(value).type.is_mutable()) return;
    for (const ValueId output : node.outputs) sharing.insert({{value, output}, {output, value}});
  };
  for (const Node* node : all_nodes(graph.body)) {
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->op->aliases_everything || may_return(*node, i)) share(node->inputs[i], *node);
    }
    for (const Block& inner : node->blocks) {
      for (const ValueId value : inner.inputs) share(value, *node);
      for (const ValueId value : inner.outputs) share(value, *node);
    }
  }
  return sharing;
}

ValueSet written_values(const Graph& graph) {
  std::vector<ValueId> written;
  for (const Node* node : all_nodes(graph.body)) {
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (writes_to(*node, i)) written.push_back(node->inputs[i]);
    }
  }
  return reachable(std::move(written), sharing_of(graph));
}

bool is_unshared(const Uses& uses, ValueId value) {
  const Node* producer = uses.producer(value);
  if (uses.of(value).size() != 1 || producer == nullptr) return false;
  if (!producer->op->name.starts_with("aten::") || producer->op->aliases_everything) return false;
  const Node* reader = uses.of(value)[0].user;
  if (reader == nullptr || uses.block_of(*reader) != uses.block_of(*producer)) return false;
  if (producer->is_one_of({"aten::to", "aten::type_as", "aten::contiguous", "aten::view", "aten::permute"}))
    return is_unshared(uses, producer->inputs.at(0));
  for (std::size_t input = 0; input < producer->inputs.size(); ++input) {
    if (may_return(*producer, input)) return false;
  }
  return true;
}

bool keeps_state(const Graph& graph) {
  if (std::ranges::any_of(all_nodes(graph.body), [](const Node* node) { return node->op->uses_state; })) return true;
  const Uses uses(graph);
  for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
    if (graph.values[value].constant && is_written(uses, value)) return true;
  }
  return false;
}

}  // namespace gsttorch::ir
