#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include "engine/model/own_selection.hpp"

namespace gsttorch {

// Finds out how a frozen graph selects its boxes, and has its confidence thresholds follow the result's `threshold`.
GraphSelection open_selection(torch::jit::Graph& graph);

}  // namespace gsttorch
