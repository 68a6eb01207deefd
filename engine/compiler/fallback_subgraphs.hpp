// The operators that a plan leaves to LibTorch, gathered into network graphs of their own.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/compiler/network_graph.hpp"
#include "engine/compiler/plan_graph.hpp"

namespace gsttorch::plan {

// Values pass from one subgraph to a later one, and to a Fetch, through numbered slots.
struct FallbackProgram {
  static constexpr int kFromPlan = -1;

  struct Subgraph {
    ir::Graph graph;
    std::vector<int> input_slots;  // Each kFromPlan stands for the next of the step's inputs.
    std::vector<int> output_slots;
  };

  std::vector<Subgraph> subgraphs;  // Indexed by FallbackSubgraph::index.
  int slots = 0;
};

// A value that LibTorch computes.
struct FallbackValue {
  int subgraph = 0;
  ir::ValueId id = 0;
};

// Operators join the open subgraph. That is closed, and takes its place in the plan, only when the plan needs one of
// LibTorch's results, so that there are as few subgraphs as possible.
class FallbackBuilder {
 public:
  FallbackBuilder(Graph& plan, ir::OperatorPtr cast_to_fp32) : plan_(&plan), cast_to_fp32_(std::move(cast_to_fp32)) {}

  // These give a value of the open subgraph. They open one if there is none.
  ir::ValueId read_constant(const ir::Constant& constant, const ir::Type& type);
  ir::ValueId read_planned(Id planned);
  ir::ValueId read_result(FallbackValue result);
  FallbackValue pack(ir::OperatorPtr op, std::vector<ir::ValueId> elements, const ir::Type& type);

  // Copies a node of `network`, and its blocks, into the open subgraph. `read` gives that subgraph's value for each
  // value that the node takes from outside.
  using Reader = std::function<ir::ValueId(ir::ValueId)>;
  std::vector<FallbackValue> add(const ir::Graph& network, const ir::Node& node, const Reader& read);

  // Adds a node to the plan that copies a result, or one of the tensors in it. See Fetch.
  Id fetch(FallbackValue result, int element, const Shape& shape, Type type);

  FallbackProgram finish() &&;

 private:
  using Renaming = std::unordered_map<ir::ValueId, ir::ValueId>;

  ir::Graph& open();
  void close();
  int open_index() const { return static_cast<int>(program_.subgraphs.size()) - 1; }
  ir::ValueId read_slot(int slot, const ir::Type& type);
  int slot_of(FallbackValue result);
  ir::Node copy(const ir::Graph& network, const ir::Node& node, const Reader& read, Renaming& renaming);

  Graph* plan_;
  ir::OperatorPtr cast_to_fp32_;
  FallbackProgram program_;
  std::map<std::pair<int, ir::ValueId>, int> slots_;  // Of the results that have one.

  bool is_open_ = false;
  std::vector<Id> planned_inputs_;  // Of the open subgraph.
  std::unordered_map<Id, ir::ValueId> planned_values_;
};

}  // namespace gsttorch::plan
