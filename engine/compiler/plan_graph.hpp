// The part of a network that our own kernels run, at one batch size. Every shape is known, and nothing has a place in
// memory yet.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "cuda/portable/arithmetic.hpp"
#include "cuda/portable/quantization.hpp"
#include "engine/core/tensor.hpp"

namespace gsttorch::plan {

using Id = int;  // A node's place in its graph, which also stands for its value.
using Weights = std::shared_ptr<const PlainTensor>;

// How values are stored. All arithmetic is in fp32. A back end may store f16 values in fp32 too, as the CPU does.
enum class Type : std::uint8_t { f16, f32 };

// The pictures, channels-last and without padding.
struct Input {};
struct Constant {
  Weights values;
};

// These four are views of their input. The node's shape gives the new sizes.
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

// Applies the steps to each value of the first input. Without steps it is a copy. Inputs are broadcast.
struct FusedElementwise {
  std::vector<ElementwiseStep> steps;
};

struct Convolution {
  Weights weight;  // [outputs, inputs / groups, height, width]. A linear layer's has only the first two.
  Weights bias;    // May be null.
  Window window;
  int groups = 1;
  Activation activation = Activation::none;
  Residual residual = Residual::none;
  float slope = 0;  // Of Activation::leaky_relu.
  // A linear layer, whose channels are the last dimension of a tensor of any rank. Its step sees them as pixels.
  bool is_linear = false;

  bool is_depthwise() const { return groups > 1 && weight->shape[0] == groups && weight->shape[1] == 1; }
};

struct Pool {
  Window window;
  bool average = false;  // Padding counts as zeros.
};

// A softmax along one dimension, a weighted sum along it, or a softmax followed by a weighted sum.
struct Reduce {
  int dimension = 0;
  bool softmax = false;
  Weights weights;  // May be null.
};

// Along one dimension, each output is a weighted sum of a few inputs. Resizing, padding, flipping and means are all of
// this kind.
struct Resample {
  static constexpr int kOutside = -1;  // A source that reads `fill`.

  int dimension = 0;
  Weights sources;  // [outputs, taps]: indices along the dimension.
  Weights weights;  // [outputs, taps]
  float fill = 0;

  int taps() const { return static_cast<int>(sources->shape[1]); }
};

// The minimum and the maximum, widened to include zero, of each of some parts that together cover a picture. It gives
// [pictures, parts, 2], and the back end chooses the parts.
struct Range {};

// Rounds each value to the nearest level. If its second input is a Range, that decides each picture's levels.
struct Quantize {
  Levels levels;
  std::vector<float> table;  // If not empty, the result for each level from the lowest on.
};

// Normalises along the last dimension. Its step sees the rows as pixels.
struct LayerNorm {
  Weights scale;
  Weights shift;
  float epsilon = 0;
};

// softmax(query @ key^T * scale + mask) @ value. Those three and the result are [pictures, heads, rows, channels]. The
// mask is an optional fourth input, and is broadcast. A row that is wholly masked gives zeros.
struct Attention {
  float scale = 1;
};

// One level of deformable attention: each query's weighted sum of some points of a feature map. The inputs are the maps
// [pictures, heads, height, width, channels], the points [pictures, heads, queries, points, 2] as grid_sample takes
// them, a weight for each point, and optionally the sum of the earlier levels. It gives [pictures, heads, queries,
// channels].
struct DeformableAttention {
  bool aligns_corners = false;
};

// These two have no kernel, and are only lowered as parts of the two above. See attention_rules.cpp.
struct Product {};
struct GridSample {
  bool aligns_corners = false;
};

// LibTorch runs a subgraph on the inputs. The node has no value: Fetch nodes read its results.
struct FallbackSubgraph {
  int index = 0;
};
// Copies one of LibTorch's results into the plan.
struct Fetch {
  int slot = 0;
  int element = 0;  // Which of the tensors in the slot, counted in the order of a network's outputs.
};

using Operation = std::variant<Input, Constant, Reshape, Expand, Permute, Slice, Concat, FusedElementwise, Convolution,
                               Pool, Reduce, Resample, Range, Quantize, LayerNorm, Attention, DeformableAttention,
                               Product, GridSample, FallbackSubgraph, Fetch>;

struct Node {
  Operation operation;
  std::vector<Id> inputs;
  Shape shape;
  Type type = Type::f16;
  // PyTorch has this value in fp32 among others in fp16, so what is computed from it needs fp32 too. The value itself
  // may still be stored in fp16, since a cast is only done when it is read.
  bool is_fp32 = false;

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
