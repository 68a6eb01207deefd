#include "engine/compiler/operators.hpp"

#include "engine/compiler/call.hpp"

namespace gsttorch::plan {
namespace {

const Rules& rules() {
  static const auto* const all = [] {  // Never destroyed: a model may be loading while the process exits.
    auto* merged = new Rules(shape_rules());
    merged->merge(arithmetic_rules());
    merged->merge(attention_rules());
    merged->merge(layer_rules());
    merged->merge(quantization_rules());
    merged->merge(resampling_rules());
    return merged;
  }();
  return *all;
}

Added apply_rule(Graph& graph, std::string_view name, std::span<const Argument> arguments) {
  if (!has_rule(name)) return {{kNoRule}};
  try {
    return {{}, rules().at(name)(Call(graph, arguments))};
  } catch (const Inexpressible&) {
    return {{"its lowering rule does not cover these arguments"}};
  }
}

}  // namespace

bool has_rule(std::string_view name) {
  return rules().contains(name);
}

Added add_operator(Graph& graph, const Backend& backend, std::string_view name, std::span<const Argument> arguments) {
  const Id first = graph.size();
  Added added = apply_rule(graph, name, arguments);
  for (Id id = first; added.support && id < graph.size(); ++id) {
    // Attention will take that softmax's place, however long its rows are.
    if (!is_softmax_of_scores(graph, graph[id])) added.support = backend.supports(graph, graph[id]);
  }
  if (added.support) return added;
  graph.nodes.resize(first);
  return {added.support};
}

Id add_cast(Graph& graph, Id value, bool to_fp32) {
  const Node from = graph[value];
  if (from.type == Type::f32 ? to_fp32 : from.is_fp32 == to_fp32) return value;
  // A value that is stored in fp16 needs no step, since kernels convert what they read.
  return graph.add(
      {from.type == Type::f16 ? Operation(Reshape{}) : FusedElementwise{}, {value}, from.shape, Type::f16, to_fp32});
}

}  // namespace gsttorch::plan
