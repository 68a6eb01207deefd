// Runs single operators while a graph is lowered, to learn their constants and shapes.
#pragma once

#include "engine/backends/libtorch/graph_passes.hpp"

namespace gsttorch {

torch::jit::Stack evaluate(Node* node, torch::jit::Stack inputs);

// Stand-ins for its results, from stand-ins for its inputs. Empty unless their shapes hold for every picture.
torch::jit::Stack sample_results(Node* node, torch::jit::Stack inputs);

}  // namespace gsttorch
