#include "engine/compiler/fallback_subgraphs.hpp"

#include "engine/compiler/editing.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::plan {

ir::Graph& FallbackBuilder::open() {
  if (!std::exchange(is_open_, true)) program_.subgraphs.emplace_back();
  return program_.subgraphs.back().graph;
}

void FallbackBuilder::close() {
  if (!std::exchange(is_open_, false)) return;
  plan_->add({FallbackSubgraph{open_index()}, std::exchange(planned_inputs_, {})});
  planned_values_.clear();
}

ir::ValueId FallbackBuilder::read_slot(int slot, const ir::Type& type) {
  const ir::ValueId input = open().add_input(slot == FallbackProgram::kFromPlan ? "plan" : concat("slot", slot), type);
  program_.subgraphs.back().input_slots.push_back(slot);
  return input;
}

int FallbackBuilder::slot_of(FallbackValue result) {
  const auto [entry, is_new] = slots_.try_emplace({result.subgraph, result.id}, program_.slots);
  if (is_new) {
    FallbackProgram::Subgraph& producer = program_.subgraphs.at(result.subgraph);
    producer.graph.add_output(concat("slot", entry->second), result.id);
    producer.output_slots.push_back(program_.slots++);
  }
  return entry->second;
}

ir::ValueId FallbackBuilder::read_constant(const ir::Constant& constant, const ir::Type& type) {
  ir::Graph& graph = open();
  const ir::ValueId value = graph.add_value(type);
  graph.values.back().constant = constant;
  return value;
}

ir::ValueId FallbackBuilder::read_planned(Id planned) {
  if (const auto found = planned_values_.find(planned); found != planned_values_.end()) return found->second;
  ir::ValueId value = read_slot(FallbackProgram::kFromPlan, {});
  planned_inputs_.push_back(planned);
  // The plan may still hold it in fp16.
  if ((*plan_)[planned].is_fp32) value = ir::Builder(open()).call(cast_to_fp32_, {value});
  return planned_values_[planned] = value;
}

ir::ValueId FallbackBuilder::read_result(FallbackValue result) {
  if (is_open_ && result.subgraph == open_index()) return result.id;
  const ir::Type type = program_.subgraphs.at(result.subgraph).graph.values.at(result.id).type;
  return read_slot(slot_of(result), type);
}

FallbackValue FallbackBuilder::pack(ir::OperatorPtr op, std::vector<ir::ValueId> elements, const ir::Type& type) {
  const ir::ValueId container = ir::Builder(open()).call(std::move(op), std::move(elements), type);
  return {open_index(), container};
}

ir::Node FallbackBuilder::copy(const ir::Graph& network, const ir::Node& node, const Reader& read, Renaming& renaming) {
  const auto used = [&](std::vector<ir::ValueId> values) {
    for (ir::ValueId& value : values) value = renaming.contains(value) ? renaming.at(value) : read(value);
    return values;
  };
  const auto defined = [&](std::vector<ir::ValueId> values) {
    for (ir::ValueId& value : values) {
      const ir::ValueId renamed = open().add_value(network.values.at(value).type);
      renaming[std::exchange(value, renamed)] = renamed;
    }
    return values;
  };
  ir::Node result{node.op, used(node.inputs), defined(node.outputs), {}, node.origin};
  for (const ir::Block& block : node.blocks) {
    ir::Block& inner = result.blocks.emplace_back(ir::Block{defined(block.inputs)});
    for (const ir::Node& each : block.nodes) inner.nodes.push_back(copy(network, each, read, renaming));
    inner.outputs = used(block.outputs);
  }
  return result;
}

std::vector<FallbackValue> FallbackBuilder::add(const ir::Graph& network, const ir::Node& node, const Reader& read) {
  Renaming renaming;
  ir::Node copied = copy(network, node, read, renaming);
  const ir::Node& added = open().body.nodes.emplace_back(std::move(copied));
  std::vector<FallbackValue> results;
  results.reserve(added.outputs.size());
  for (const ir::ValueId output : added.outputs) results.push_back({open_index(), output});
  return results;
}

Id FallbackBuilder::fetch(FallbackValue result, int element, const Shape& shape, Type type) {
  close();
  return plan_->add({Fetch{slot_of(result), element}, {}, shape, type, type == Type::f32});
}

FallbackProgram FallbackBuilder::finish() && {
  close();
  return std::move(program_);
}

}  // namespace gsttorch::plan
