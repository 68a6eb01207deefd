// Alias analysis of a network graph, from what the operators' schemas say.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/compiler/network_graph.hpp"

namespace gsttorch::ir {

using ValueSet = std::unordered_set<ValueId>;
using ValueEdges = std::unordered_multimap<ValueId, ValueId>;

// These values, and all that the edges lead to from them.
ValueSet reachable(std::vector<ValueId> pending, const ValueEdges& edges);

// Edges, in both directions, between values that may share memory.
ValueEdges sharing_of(const Graph& graph);

// The values that may share memory with one that some operator writes to.
ValueSet written_values(const Graph& graph);

// Whether the value has one reader, which alone can see its memory.
bool is_unshared(const Uses& uses, ValueId value);

// Whether the network writes to its own attributes or constants as it runs.
bool keeps_state(const Graph& graph);

}  // namespace gsttorch::ir
