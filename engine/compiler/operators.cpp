#include "engine/compiler/operators.hpp"

#include "engine/compiler/call.hpp"

namespace gsttorch::plan {
namespace {

const Rules& rules() {
  static const auto* const all = [] {  // Never destroyed: a model may be loading while the process exits.
    auto* merged = new Rules(shape_rules());
    merged->merge(arithmetic_rules());
    merged->merge(layer_rules());
    return merged;
  }();
  return *all;
}

}  // namespace

bool knows_operator(std::string_view name) {
  return rules().contains(name);
}

std::optional<Argument> add_operator(Graph& graph, std::string_view name, std::span<const Argument> arguments) {
  try {
    require(knows_operator(name));
    return rules().at(name)(Call(graph, arguments));
  } catch (const Unplannable&) {
    return std::nullopt;
  }
}

Id add_cast(Graph& graph, Id value, bool wide) {
  const Node from = graph[value];
  if (from.type == Type::f32 ? wide : from.wide == wide) return value;
  // Widening can wait until the values are read.
  return graph.add(
      {from.type == Type::f16 ? Operation(Reshape{}) : FusedElementwise{}, {value}, from.shape, Type::f16, wide});
}

}  // namespace gsttorch::plan
