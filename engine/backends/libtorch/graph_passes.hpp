// Rewrites of a network graph for LibTorch, in the order in which they run. This header needs none of LibTorch's.
#pragma once

#include "engine/backends/libtorch/backend.hpp"
#include "engine/compiler/network_graph.hpp"

namespace gsttorch {

// Replaces in-place operators, and views that depend on strides, wherever that makes no difference to the results.
void functionalize(ir::Graph& graph);

// Makes every constant, and every device and floating-point type that the graph names, fp32 on `device`.
void move_to(ir::Graph& graph, const Device& device);

// Folds a linear layer's scale into its weights, and a parallel 1x1 convolution into the larger one's.
void merge_layers(ir::Graph& graph);

// Runs convolutions and matrix products at this precision. What follows the last of them stays in fp32, since 16 bits
// cannot hold a coordinate to a fraction of a pixel.
void lower_precision(ir::Graph& graph, Precision precision, bool channels_last);

// Replaces each convolution and its activation with one oneDNN call on packed weights. It runs the graph once on
// `pictures`, to learn the sizes to pack for.
void fuse_for_cpu(ir::Graph& graph, const ir::Constant& pictures);

// Replaces the bias and the activation of each fp16 convolution with one kernel.
void fuse_for_gpu(ir::Graph& graph);

// Keeps cuDNN from using TF32, which has as few digits as fp16, and from running depthwise convolutions, for which it
// compiles a kernel for every shape, batch size and thread. LibTorch's switches for these belong to the host process,
// so each convolution is told instead. On the CPU the results stay the same.
void steer_convolutions(ir::Graph& graph);

}  // namespace gsttorch
