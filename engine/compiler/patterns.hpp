// Kinds of node that several passes over a network graph look for.
#pragma once

#include "engine/compiler/network_graph.hpp"

namespace gsttorch::ir {

bool is_convolution(const Node& node);

// A convolution, a matrix product or attention.
bool is_product(const Node& node);

// A product that is a layer of the network. One with a handful of weights is instead arithmetic on coordinates, such as
// YOLOv8's weighted mean of 16 distances.
bool is_layer_product(const Graph& graph, const Node& node);

// A layer's convolution that LibTorch can fuse: it is 2-D, not transposed, and constant but for its input.
bool is_fusable_convolution(const Graph& graph, const Node& node);

}  // namespace gsttorch::ir
