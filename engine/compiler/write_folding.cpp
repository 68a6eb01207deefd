#include "engine/compiler/write_folding.hpp"

#include <algorithm>
#include <utility>

namespace gsttorch::ir {

WriteFolding::WriteFolding(const Graph& graph) : written_(written_values(graph)), sharing_(sharing_of(graph)) {
  std::vector<ValueId> lasting;
  for (const ValueId value : written_) {
    if (graph.values.at(value).constant) lasting.push_back(value);
  }
  changing_ = reachable(std::move(lasting), sharing_);
}

bool WriteFolding::touches(const Node& node) const {
  const auto written = [&](ValueId value) { return is_written(value); };
  return std::ranges::any_of(node.inputs, written) || std::ranges::any_of(node.outputs, written);
}

bool WriteFolding::may_fold(const Node& node) const {
  const bool writes = std::ranges::any_of(node.op->parameters, &Parameter::is_written);
  const auto is_barred = [&](ValueId value) {
    return changing_.contains(value) || (writes && in_use_.contains(value));
  };
  return std::ranges::none_of(node.inputs, is_barred) && std::ranges::none_of(node.outputs, is_barred);
}

bool WriteFolding::is_settled(const Node& node, ValueId value) const {
  return only_reads(node) && !changing_.contains(value);
}

void WriteFolding::note_use(const Node& node, ValueId value) {
  if (!is_written(value) || changing_.contains(value)) return;
  (only_reads(node) ? in_use_ : changing_).merge(reachable({value}, sharing_));
  has_held_ = has_held_ && only_reads(node);
}

bool WriteFolding::finish() {
  in_use_.clear();
  return std::exchange(has_held_, true);
}

bool WriteFolding::only_reads(const Node& node) const {
  return node.blocks.empty() && std::ranges::none_of(node.op->parameters, &Parameter::is_written) &&
         std::ranges::none_of(node.outputs, [&](ValueId value) { return is_written(value); });
}

}  // namespace gsttorch::ir
