#pragma once

#include "engine/compiler/graph.hpp"

namespace gsttorch::plan {

// The same outputs from fewer passes over memory.
Graph simplified(Graph graph);

}  // namespace gsttorch::plan
