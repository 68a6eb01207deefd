#pragma once

#include "engine/compiler/backend.hpp"

namespace gsttorch::plan {

// Fuses nodes as far as the back end supports, so that the same outputs take fewer passes over memory.
Graph fuse_nodes(Graph graph, const Backend& backend);

}  // namespace gsttorch::plan
