#include "engine/compiler/editing.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "engine/core/text.hpp"

namespace gsttorch::ir {
namespace {

bool has_effects(const Node& node) {
  const auto block_has_effects = [](const Block& block) { return std::ranges::any_of(block.nodes, has_effects); };
  // An operator without results, such as an assertion, is only ever called for its effect.
  return node.op->has_side_effects || (node.outputs.empty() && node.blocks.empty()) ||
         std::ranges::any_of(node.op->parameters, &Parameter::is_written) ||
         std::ranges::any_of(node.blocks, block_has_effects);
}

void keep_live_nodes(Block& block, std::vector<bool>& is_live) {
  for (const ValueId output : block.outputs) is_live.at(output) = true;
  std::vector<Node> kept;
  for (Node& node : block.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.outputs, [&](ValueId output) { return is_live.at(output); }) && !has_effects(node))
      continue;
    for (const ValueId input : node.inputs) is_live.at(input) = true;
    for (Block& inner : node.blocks) keep_live_nodes(inner, is_live);
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  block.nodes = std::move(kept);
}

}  // namespace

ValueId Builder::call(OperatorPtr op, std::vector<ValueId> inputs, Type result) const {
  const ValueId value = graph_->add_value(std::move(result));
  define(value, std::move(op), std::move(inputs));
  return value;
}

void Builder::define(ValueId result, OperatorPtr op, std::vector<ValueId> inputs) const {
  while (inputs.size() < op->parameters.size()) {
    const Parameter& missing = op->parameters[inputs.size()];
    if (!missing.default_value) throw std::invalid_argument(concat(op->name, " needs its argument ", missing.name));
    inputs.push_back(graph_->add_constant(*missing.default_value));
  }
  nodes_->push_back({std::move(op), std::move(inputs), {result}});
}

void Editor::append(Node& node, OperatorPtr op, std::vector<ValueId> other_inputs) {
  const ValueId result = node.outputs.at(0);
  node.outputs[0] = graph_->add_value(graph_->values.at(result).type);
  other_inputs.insert(other_inputs.begin(), node.outputs[0]);
  std::vector<Node>& after = edits_[&node].after;
  Builder(*graph_, after).define(result, std::move(op), std::move(other_inputs));
  std::rotate(after.begin(), after.end() - 1, after.end());  // One that was appended earlier reads `result`.
}

void Editor::bypass(const Node& node) {
  substitutes_[node.outputs.at(0)] = node.inputs.at(0);
  remove(node);
}

void Editor::apply() {
  apply(graph_->body);
  edits_.clear();
  if (substitutes_.empty()) return;
  substitute(graph_->body.outputs);
  for (Node* node : all_nodes(graph_->body)) {
    substitute(node->inputs);
    for (Block& inner : node->blocks) substitute(inner.outputs);
  }
  substitutes_.clear();
}

void Editor::apply(Block& block) {
  std::vector<Node> nodes;
  for (Node& node : block.nodes) {
    for (Block& inner : node.blocks) apply(inner);
    Edit edit;
    if (auto found = edits_.extract(&node)) edit = std::move(found.mapped());
    std::ranges::move(edit.before, std::back_inserter(nodes));
    if (!edit.is_removed) nodes.push_back(std::move(node));
    std::ranges::move(edit.after, std::back_inserter(nodes));
  }
  block.nodes = std::move(nodes);
}

void Editor::substitute(std::vector<ValueId>& values) const {
  for (ValueId& value : values) {
    while (substitutes_.contains(value)) value = substitutes_.at(value);
  }
}

void remove_dead_code(Graph& graph) {
  std::vector<bool> is_live(graph.values.size());
  keep_live_nodes(graph.body, is_live);
  for (std::size_t value = 0; value < is_live.size(); ++value) {
    if (!is_live[value]) graph.values[value].constant.reset();
  }
}

}  // namespace gsttorch::ir
