// Elementwise operators.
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

Tensor elementwise(const Call& call, std::vector<ElementwiseStep> steps, std::size_t argument = 0) {
  const Id input = call.tensor(argument);
  return call.add_computed(FusedElementwise{std::move(steps)}, {input}, call.node(input).shape);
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
  return call.add_computed(FusedElementwise{{{What, 1}}}, {call.tensor(0), call.tensor(1)},
                           broadcast(call.shape(), call.node(call.tensor(1)).shape));
}

Argument clamp(const Call& call) {
  std::vector<ElementwiseStep> steps;
  steps.reserve(2);
  if (call.has(1)) steps.push_back({Arithmetic::clamp_min, -1, call.number(1)});
  if (call.has(2)) steps.push_back({Arithmetic::clamp_max, -1, call.number(2)});
  return elementwise(call, steps);
}

Argument power(const Call& call) {
  require(call.number(1) == 2);
  return elementwise(call, {{Arithmetic::square}});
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

Rules arithmetic_rules() {
  using enum Arithmetic;
  return {
      {"aten::add", binary<add>},
      {"aten::clamp", clamp},
      {"aten::div", binary<divide, reverse_divide>},
      {"aten::exp", unary<exp>},
      {"aten::hardsigmoid", hard_sigmoid},
      {"aten::hardswish", unary<hard_swish>},
      {"aten::hardtanh", clamp},
      {"aten::leaky_relu", leaky_relu},
      {"aten::mul", binary<multiply>},
      {"aten::neg", unary<reverse_subtract>},
      {"aten::pow", power},
      {"aten::relu", unary<clamp_min>},
      {"aten::relu6", relu6},
      {"aten::rsub", binary<reverse_subtract, subtract>},
      {"aten::sigmoid", unary<sigmoid>},
      {"aten::silu", unary<silu>},
      {"aten::sub", binary<subtract, reverse_subtract>},
  };
}

}  // namespace gsttorch::plan
