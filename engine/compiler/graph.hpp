// A network whose shapes are all known, before anything has a place in memory.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "cuda/portable/arithmetic.hpp"
#include "engine/core/tensor.hpp"

namespace gsttorch::plan {

using Id = int;  // A node's place in its graph, which also stands for its value.
using Weights = std::shared_ptr<const PlainTensor>;

// How values are stored. All arithmetic is in fp32.
enum class Type : std::uint8_t { f16, f32 };

// The pictures, channels-last and without padding.
struct Input {};
struct Constant {
  Weights values;
};

// These four only change how their input is seen. The node's shape says the rest.
struct Reshape {};
struct Expand {};
struct Permute {
  std::vector<int> order;
};
struct Slice {
  int dimension = 0;
  std::int64_t start = 0;
  std::int64_t step = 1;
};

struct Concat {
  int dimension = 0;
};

// Takes each value of the first input through the steps. With none it copies. Inputs are broadcast.
struct FusedElementwise {
  std::vector<ElementwiseStep> steps;
};

struct Convolution {
  Weights weight;  // [outputs, inputs / groups, height, width]
  Weights bias;    // May be null.
  Window window;
  int groups = 1;
  Activation activation = Activation::none;
  Residual residual = Residual::none;

  bool is_depthwise() const { return groups > 1 && weight->shape[0] == groups && weight->shape[1] == 1; }
};

struct Pool {
  Window window;
  bool average = false;  // Padding counts as zeros.
};

// Along a short dimension: a softmax, a weighted sum, or the one and then the other.
struct Reduce {
  int dimension = 0;
  bool softmax = false;
  Weights weights;  // May be null.
};

// Has LibTorch run a subgraph on the inputs. It has no value.
struct FallbackSubgraph {
  int index = 0;
};
// Copies one of LibTorch's results into the plan.
struct Fetch {
  int slot = 0;
};

using Operation = std::variant<Input, Constant, Reshape, Expand, Permute, Slice, Concat, FusedElementwise, Convolution,
                               Pool, Reduce, FallbackSubgraph, Fetch>;

struct Node {
  Operation operation;
  std::vector<Id> inputs;
  Shape shape;
  Type type = Type::f16;
  bool wide = false;  // PyTorch has it in fp32, and so what is computed from it, even if it is stored in fp16.

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
};

struct Graph {
  std::vector<Node> nodes;  // In the order in which they run.
  std::vector<Id> outputs;

  const Node& operator[](Id id) const { return nodes[id]; }
  Id size() const { return static_cast<Id>(nodes.size()); }

  Id add(Node node) {
    nodes.push_back(std::move(node));
    return size() - 1;
  }
};

}  // namespace gsttorch::plan
