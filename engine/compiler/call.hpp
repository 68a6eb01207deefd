// What a lowering rule works with: the arguments of one call of an operator, and the graph to add nodes to.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

#include "engine/compiler/operators.hpp"

namespace gsttorch::plan {

// A plan's nodes cannot express the call. add_operator() catches it. A limit of a kernel is no reason to throw it: that
// belongs in the back end's supports().
struct Inexpressible : std::exception {};

inline void require(bool condition) {
  if (!condition) throw Inexpressible();
}

class Call {
 public:
  Call(Graph& graph, std::span<const Argument> arguments) : graph_(graph), arguments_(arguments) {}

  bool has(std::size_t index) const { return index < arguments_.size() && !is<std::monostate>(index); }

  template <class T>
  bool is(std::size_t index) const {
    return index < arguments_.size() && std::holds_alternative<T>(arguments_[index]);
  }

  template <class T>
  const T& get(std::size_t index) const {
    require(is<T>(index));
    return std::get<T>(arguments_[index]);
  }

  Id tensor(std::size_t index = 0) const { return get<Tensor>(index).id; }
  std::int64_t integer(std::size_t index) const { return get<std::int64_t>(index); }
  float number(std::size_t index) const {
    return is<double>(index) ? static_cast<float>(get<double>(index)) : static_cast<float>(integer(index));
  }

  const Graph& graph() const { return graph_; }
  // These return copies, since adding a node moves the others.
  Node node(Id id) const { return graph_[id]; }
  Shape shape() const { return graph_[tensor()].shape; }

  // A negative dimension counts from the end.
  static int dimension_in(std::size_t rank, std::int64_t dimension) {
    const auto count = static_cast<std::int64_t>(rank);
    require(dimension >= -count && dimension < count);
    return static_cast<int>((dimension + count) % count);
  }
  int dimension(std::size_t index) const { return dimension_in(shape().size(), integer(index)); }

  // A plan has no scalars and no empty tensors.
  Tensor add(Node node) const {
    require(!node.shape.empty() && std::ranges::all_of(node.shape, [](auto size) { return size > 0; }));
    return {graph_.add(std::move(node))};
  }

  // A node that is stored like its input.
  Tensor add_like(Id input, Operation operation, Shape shape) const {
    return add({std::move(operation), {input}, std::move(shape), graph_[input].type, graph_[input].is_fp32});
  }

  // A node that is stored as PyTorch would compute it.
  Tensor add_computed(Operation operation, const std::vector<Id>& inputs, Shape shape) const {
    const bool is_fp32 = std::ranges::any_of(inputs, [&](Id input) { return graph_[input].is_fp32; });
    return add({std::move(operation), inputs, std::move(shape), is_fp32 ? Type::f32 : Type::f16, is_fp32});
  }

  // The values of an argument that must be a constant.
  Weights weights(std::size_t index) const {
    const auto* constant = graph_[tensor(index)].as<Constant>();
    require(constant != nullptr);
    return constant->values;
  }

  // It does not make what is computed from it fp32.
  Tensor add_constant(PlainTensor values) const {
    Shape shape = values.shape;
    return add({Constant{std::make_shared<const PlainTensor>(std::move(values))}, {}, std::move(shape), Type::f32});
  }

 private:
  Graph& graph_;
  std::span<const Argument> arguments_;
};

// The building blocks that several files' rules use. One size of a new shape may be -1.
Tensor reshaped(const Call& call, Id input, Shape shape);
Tensor permuted(const Call& call, Id input, const std::vector<int>& order);
Tensor sliced(const Call& call, Id input, const Slice& slice, std::int64_t length);
Tensor joined(const Call& call, const std::vector<Tensor>& parts, std::int64_t dimension);
Tensor combined(const Call& call, Arithmetic what, Id left, Id right);
// Output i along the dimension is input `source(i)`, which may be Resample::kOutside.
Tensor gathered(const Call& call, Id input, int dimension, std::int64_t length,
                const std::function<std::int64_t(std::int64_t)>& source, float fill = 0);
// The mean of each of `length` windows along the dimension. Padding counts as zeros.
Tensor window_means(const Call& call, Id input, int dimension, std::int64_t length, const WindowAxis& axis);
// Each output channel is a weighted sum of the input's. `weight` is [outputs, inputs], and may have more sizes of 1.
Tensor mixed_channels(const Call& call, Id input, const PlainTensor& weight);

// The call's product of two stacks of matrices, which is lowered only as a part of attention.
Tensor matrix_product(const Call& call);
bool is_softmax_of_scores(const Graph& graph, const Node& node);
// The sum of `weighted` along its last dimension, if that is deformable attention.
std::optional<Tensor> deformable_attention(const Call& call, Id weighted);

using Rules = std::map<std::string_view, Argument (*)(const Call&)>;

// Each is in the file of its name.
Rules arithmetic_rules();
Rules attention_rules();
Rules layer_rules();
Rules quantization_rules();
Rules resampling_rules();
Rules shape_rules();

}  // namespace gsttorch::plan
