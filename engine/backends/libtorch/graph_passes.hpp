// Rewrites of a frozen TorchScript graph, in the order in which they run.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cuda/bias_activation.hpp"
#include "engine/backends/libtorch/backend.hpp"

namespace gsttorch {

using Graph = torch::jit::Graph;
using Node = torch::jit::Node;
using Value = torch::jit::Value;

// Every node in order, those in branches and loops too.
std::vector<Node*> all_nodes(torch::jit::Block* block);

// These values, and all that the links lead to from them.
std::unordered_set<const Value*> reachable(std::vector<const Value*> pending,
                                           const std::unordered_multimap<const Value*, const Value*>& links);

bool is_one_of(const Node* node, std::initializer_list<std::string_view> kinds);
bool is_convolution(const Node* node);
// One that can be fused: 2-D, not transposed, and constant but for its input.
bool is_plain_convolution(Node* node);

// Replaces operators that work in place, and views that count on strides, wherever that makes no difference.
void avoid_aliases(Graph& graph);

// The values that share memory with one that some operator writes to.
std::unordered_set<const Value*> written_values(Graph& graph);

// Whether the model writes to its own attributes or constants as it runs.
bool keeps_state(Graph& graph);

// They would go to standard error.
void drop_warnings(Graph& graph);

// Makes every constant, and every device and type named in the graph, fp32 on `device`. Module::to() misses those.
void move_to(Graph& graph, at::Device device);

// Runs convolutions and matrix products in `type`. What follows the last of them stays fp32,
// since 16 bits cannot hold a coordinate to a fraction of a pixel.
void lower_precision(Graph& graph, at::ScalarType type, bool channels_last);

// Keeps cuDNN from rounding the factors of fp32 convolutions to as few digits as fp16 has, and from depthwise ones, for
// which it compiles a kernel for every shape, batch size and thread. LibTorch's switches for these belong to the host
// process, so each convolution is told instead. On the CPU the results stay the same.
void steer_convolutions(Graph& graph);

// A 2-D convolution with constant weights, and the activation that alone reads its result, if there is one.
struct ConvolutionStep {
  Node* convolution = nullptr;
  Node* last = nullptr;  // The activation, or else the convolution.
  Activation activation = Activation::none;
  at::Tensor weight;
  std::optional<at::Tensor> bias;

  Value* argument(const char* name) const { return convolution->namedInput(name); }
};

std::vector<ConvolutionStep> convolution_steps(Graph& graph);

// Replaces each step with one oneDNN call on packed weights. Those cannot be constants, so they become further inputs
// of the graph, and are returned. `run_once` runs the graph as it stands, which shows the sizes to pack for.
std::vector<c10::IValue> fuse_for_cpu(Graph& graph, const std::function<std::vector<c10::IValue>()>& run_once);

// Replaces each fp16 step's bias and activation with one kernel.
void fuse_for_gpu(Graph& graph);

}  // namespace gsttorch
