// Adds nodes to a network graph, and removes them.
#pragma once

#include <unordered_map>
#include <vector>

#include "engine/compiler/network_graph.hpp"

namespace gsttorch::ir {

// Appends nodes to a list that belongs, or will belong, to the graph.
class Builder {
 public:
  Builder(Graph& graph, std::vector<Node>& nodes) : graph_(&graph), nodes_(&nodes) {}
  explicit Builder(Graph& graph) : Builder(graph, graph.body.nodes) {}

  // Both call an operator with one result. Inputs that are left out at the end take their defaults, and they throw
  // std::invalid_argument if one has none. The second defines a value that exists already.
  ValueId call(OperatorPtr op, std::vector<ValueId> inputs, Type result = {}) const;
  void define(ValueId result, OperatorPtr op, std::vector<ValueId> inputs) const;

 private:
  Graph* graph_;
  std::vector<Node>* nodes_;
};

// Collects a pass's insertions and removals, so that pointers to nodes stay valid until apply().
class Editor {
 public:
  explicit Editor(Graph& graph) : graph_(&graph) {}

  Builder before(const Node& node) { return {*graph_, edits_[&node].before}; }
  // Gives the node's one result a new id, and defines the old id as `op` of that result and the other inputs.
  void append(Node& node, OperatorPtr op, std::vector<ValueId> other_inputs);
  void remove(const Node& node) { edits_[&node].is_removed = true; }
  // Removes a node with one result. What read the result reads the node's first input instead.
  void bypass(const Node& node);

  void apply();

 private:
  struct Edit {
    std::vector<Node> before;
    std::vector<Node> after;
    bool is_removed = false;
  };

  void apply(Block& block);
  void substitute(std::vector<ValueId>& values) const;

  Graph* graph_;
  std::unordered_map<const Node*, Edit> edits_;
  std::unordered_map<ValueId, ValueId> substitutes_;
};

// Removes the nodes that neither the outputs nor any effect depend on, and frees the constants that nothing reads.
void remove_dead_code(Graph& graph);

}  // namespace gsttorch::ir
