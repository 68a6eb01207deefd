// Elementwise operators.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/compiler/call.hpp"

namespace gsttorch::plan {
namespace {

Shape broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) a.swap(b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (std::size_t i = 0; i < a.size(); ++i) {
    require(a[i] == b[i] || a[i] == 1 || b[i] == 1);
    a[i] = std::max(a[i], b[i]);
  }
  return a;
}

Tensor with_steps(const Call& call, Id input, std::vector<ElementwiseStep> steps) {
  return call.add_computed(FusedElementwise{std::move(steps)}, {input}, call.node(input).shape);
}

Tensor elementwise(const Call& call, std::vector<ElementwiseStep> steps, std::size_t argument = 0) {
  return with_steps(call, call.tensor(argument), std::move(steps));
}

Tensor times_input(const Call& call, Tensor factor) {
  return combined(call, Arithmetic::multiply, factor.id, call.tensor());
}

template <Arithmetic What>
Argument unary(const Call& call) {
  return elementwise(call, {{What}});
}

template <Arithmetic What, Arithmetic Reversed = What>
Argument binary(const Call& call) {
  const bool divides = What == Arithmetic::divide;
  require(!call.has(2) || (!divides && call.number(2) == 1));  // It is `alpha`, or a rounding mode.
  if (!call.is<Tensor>(0)) return elementwise(call, {{Reversed, -1, call.number(0)}}, 1);
  if (!call.is<Tensor>(1)) return elementwise(call, {{What, -1, call.number(1)}});
  return combined(call, What, call.tensor(0), call.tensor(1));
}

template <Arithmetic What>
Argument bound(const Call& call) {
  return elementwise(call, {{What, -1, call.number(1)}});
}

Argument clamp(const Call& call) {
  std::vector<ElementwiseStep> steps;
  steps.reserve(2);
  if (call.has(1)) steps.push_back({Arithmetic::clamp_min, -1, call.number(1)});
  if (call.has(2)) steps.push_back({Arithmetic::clamp_max, -1, call.number(2)});
  return elementwise(call, steps);
}

Argument reciprocal(const Call& call) {
  return elementwise(call, {{Arithmetic::reverse_divide, -1, 1}});
}

Argument reciprocal_root(const Call& call) {
  return elementwise(call, {{Arithmetic::sqrt}, {Arithmetic::reverse_divide, -1, 1}});
}

Argument power(const Call& call) {
  const float exponent = call.number(1);
  if (exponent == 0.5F) return elementwise(call, {{Arithmetic::sqrt}});
  if (exponent == -0.5F) return reciprocal_root(call);
  if (exponent == -1) return reciprocal(call);
  require(exponent == 2 || exponent == 3);
  const Tensor square = elementwise(call, {{Arithmetic::square}});
  return exponent == 2 ? square : times_input(call, square);
}

Argument plain_softplus(const Call& call) {
  require(call.number(1) == 1 && call.number(2) == 20);  // Its `beta` and `threshold`.
  return elementwise(call, {{Arithmetic::softplus}});
}

Argument gelu_of_any_kind(const Call& call) {
  using enum Arithmetic;
  if (!call.has(1) || call.get<std::string>(1) == "none") return elementwise(call, {{Arithmetic::gelu}});
  // The approximation is x * (1 + tanh(u)) / 2, which equals x * sigmoid(2 * u).
  require(call.get<std::string>(1) == "tanh");
  constexpr float kScale = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const Tensor factor = elementwise(call, {{square}, {multiply, -1, 0.044715F * kScale}, {add, -1, kScale}});
  return times_input(call, with_steps(call, times_input(call, factor).id, {{sigmoid}}));
}

bool is_layer_result(const Graph& graph, Id id) {
  const Node& node = graph[id];
  if (node.as<Reshape>() != nullptr || node.as<Permute>() != nullptr || node.as<Concat>() != nullptr)
    return std::ranges::all_of(node.inputs, [&](Id input) { return is_layer_result(graph, input); });
  return node.as<Convolution>() != nullptr || node.as<LayerNorm>() != nullptr;
}

// It multiplies by zero what it replaces, so it takes only what is finite: a layer's results, or views of them.
Argument masked_fill(const Call& call) {
  Id mask = call.tensor(1);
  while (call.node(mask).as<Expand>() != nullptr) mask = call.node(mask).inputs[0];
  const Node node = call.node(mask);
  const Node input = call.node(call.tensor());
  require(node.as<Constant>() != nullptr && is_layer_result(call.graph(), call.tensor()) &&
          broadcast(input.shape, call.node(call.tensor(1)).shape) == input.shape);
  PlainTensor kept = *node.as<Constant>()->values;
  if (std::ranges::all_of(kept.values, [](float flag) { return flag == 0; })) return Tensor{call.tensor()};
  PlainTensor filled = kept;
  for (float& value : kept.values) value = 1 - value;
  for (float& value : filled.values) value = value == 0 ? 0 : call.number(2);
  const Tensor cleared = combined(call, Arithmetic::multiply, call.tensor(), call.add_constant(std::move(kept)).id);
  return combined(call, Arithmetic::add, cleared.id, call.add_constant(std::move(filled)).id);
}

// The shape in which one value for each channel is broadcast over the input.
Shape per_channel(const Call& call) {
  require(call.shape().size() >= 2);
  Shape shape(call.shape().size() - 1, 1);
  shape[0] = call.shape()[1];
  return shape;
}

Argument prelu(const Call& call) {
  const std::vector<float> slopes = call.is<Tensor>(1) ? call.weights(1)->values : std::vector{call.number(1)};
  if (slopes.size() == 1) return elementwise(call, {{Arithmetic::leaky, -1, slopes[0]}});
  return combined(call, Arithmetic::leaky, call.tensor(), reshaped(call, call.tensor(1), per_channel(call)).id);
}

Argument batch_norm(const Call& call) {
  require(call.integer(5) == 0);  // Training.
  const Shape shape = per_channel(call);
  const auto parameter = [&](std::size_t index, float unless_given) {
    std::vector<float> values = call.has(index) ? call.weights(index)->values : std::vector(shape[0], unless_given);
    require(std::ssize(values) == shape[0]);
    return values;
  };
  require(call.has(3) && call.has(4));
  std::vector<float> scales = parameter(1, 1);
  std::vector<float> shifts = parameter(2, 0);
  const std::vector<float> means = parameter(3, 0);
  const std::vector<float> variances = parameter(4, 1);
  for (std::size_t i = 0; i < scales.size(); ++i) {
    scales[i] /= std::sqrt(variances[i] + call.number(7));
    shifts[i] -= means[i] * scales[i];
  }
  const Tensor scaled = combined(call, Arithmetic::multiply, call.tensor(), call.add_constant({shape, scales}).id);
  return combined(call, Arithmetic::add, scaled.id, call.add_constant({shape, shifts}).id);
}

Argument leaky_relu(const Call& call) {
  return elementwise(call, {{Arithmetic::leaky, -1, call.number(1)}});
}

Argument relu6(const Call& call) {
  return elementwise(call, {{Arithmetic::clamp_min}, {Arithmetic::clamp_max, -1, 6}});
}

Argument hard_sigmoid(const Call& call) {
  return elementwise(
      call,
      {{Arithmetic::add, -1, 3}, {Arithmetic::clamp_min}, {Arithmetic::clamp_max, -1, 6}, {Arithmetic::divide, -1, 6}});
}

}  // namespace

Tensor combined(const Call& call, Arithmetic what, Id left, Id right) {
  return call.add_computed(FusedElementwise{{{what, 1}}}, {left, right},
                           broadcast(call.node(left).shape, call.node(right).shape));
}

Rules arithmetic_rules() {
  using enum Arithmetic;
  return {
      {"aten::abs", unary<abs>},
      {"aten::add", binary<add>},
      {"aten::batch_norm", batch_norm},
      {"aten::clamp", clamp},
      {"aten::clamp_max", bound<clamp_max>},
      {"aten::clamp_min", bound<clamp_min>},
      {"aten::clip", clamp},
      {"aten::cos", unary<cos>},
      {"aten::div", binary<divide, reverse_divide>},
      {"aten::erf", unary<erf>},
      {"aten::exp", unary<exp>},
      {"aten::gelu", gelu_of_any_kind},
      {"aten::hardsigmoid", hard_sigmoid},
      {"aten::hardswish", unary<hard_swish>},
      {"aten::hardtanh", clamp},
      {"aten::leaky_relu", leaky_relu},
      {"aten::log", unary<log>},
      {"aten::masked_fill", masked_fill},
      {"aten::maximum", binary<maximum>},
      {"aten::minimum", binary<minimum>},
      {"aten::mish", unary<mish>},
      {"aten::mul", binary<multiply>},
      {"aten::neg", unary<reverse_subtract>},
      {"aten::pow", power},
      {"aten::prelu", prelu},
      {"aten::reciprocal", reciprocal},
      {"aten::relu", unary<clamp_min>},
      {"aten::relu6", relu6},
      {"aten::rsqrt", reciprocal_root},
      {"aten::rsub", binary<reverse_subtract, subtract>},
      {"aten::sigmoid", unary<sigmoid>},
      {"aten::silu", unary<silu>},
      {"aten::sin", unary<sin>},
      {"aten::softplus", plain_softplus},
      {"aten::sqrt", unary<sqrt>},
      {"aten::square", unary<square>},
      {"aten::sub", binary<subtract, reverse_subtract>},
      {"aten::tanh", unary<tanh>},
  };
}

}  // namespace gsttorch::plan
