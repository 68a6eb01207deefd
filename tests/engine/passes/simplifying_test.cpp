// Each pattern that the simplifying pass knows, and look-alikes that it must leave alone.
#include <numbers>

#include "engine/backends/libtorch/graph_passes.hpp"
#include "tests/engine/passes/traced_cases.hpp"

namespace gsttorch::test::traces {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;
using Function = std::function<Value(const Value&)>;

Shape planes() {
  return {1, 8, 4, 6};
}

Value number(double value) {
  return call("aten::full", {Shape(), value, ir::DataType::fp32});
}

Value operator+(const Value& a, const Value& b) {
  return call("aten::add.Tensor", {a, b});
}
Value operator-(const Value& a, const Value& b) {
  return call("aten::sub.Tensor", {a, b});
}
Value operator*(const Value& a, const Value& b) {
  return call("aten::mul.Tensor", {a, b});
}
Value operator/(const Value& a, const Value& b) {
  return call("aten::div.Tensor", {a, b});
}
Value operator+(const Value& a, double b) {
  return a + number(b);
}
Value operator*(const Value& a, double b) {
  return a * number(b);
}
Value operator/(const Value& a, double b) {
  return a / number(b);
}

Value of(const std::string& name, const Value& x) {
  return call("aten::" + name, {x});
}

Value power(const Value& x, double exponent) {
  return call("aten::pow.Tensor_Scalar", {x, exponent});
}

Value mean(const Value& x, const Shape& axes) {
  return call("aten::mean.dim", {x, axes, true});
}

Value permuted(const Value& x, const Shape& order) {
  return call("aten::permute", {x, order});
}

Value layer(const Value& x) {
  return call("aten::conv2d", {x, noise({8, 8, 3, 3}) * 0.2, {}, Shape{1, 1}, Shape{1, 1}});
}

Value padded(const Value& x, const Shape& pads, double filling = 0) {
  return call("aten::pad", {x, pads, "constant", filling});
}

Value by_channel(unsigned seed) {
  return noise({8, 1, 1}, seed) + 1.5;
}

Value normalised(const Value& x, const Shape& axes) {
  return (x - mean(x, axes)) / of("sqrt", mean(power(x - mean(x, axes), 2), axes) + 1e-3);
}

Value softmax(const Value& x) {
  return call("aten::softmax.int", {x, -1});
}

Value product(const Value& a, const Value& b) {
  return call("aten::matmul", {a, b});
}

ir::Graph simple_graph(const Function& function, const Shape& input = planes()) {
  return simplified(traced([&](const Value& x) { return Values{function(x)}; }, input)).graph;
}

// The operators that are left, once it is known that the results are the same.
Names simplifies(const Function& function, const Shape& input = planes()) {
  const ir::Graph graph = simple_graph(function, input);
  const Value x = noise(input, 1) * 5;
  EXPECT_TRUE(are_close(results_of(graph, x).at(0), function(x))) << graph;
  return operator_names(graph);
}

#define EXPECT_BECOMES(expression, ...) \
  EXPECT_THAT(simplifies([&](const Value& x) { return expression; }), ElementsAre(__VA_ARGS__))
#define EXPECT_LACKS(expression, name) \
  EXPECT_THAT(simplifies([&](const Value& x) { return expression; }), Not(Contains(name)))

TEST(Simplifying, FoldsScalesAndOffsetsIntoLayers) {
  const auto batch_norm = [](const Value& x) {
    return call("aten::_native_batch_norm_legit_no_training",
                {x, noise({8}), noise({8}, 1), noise({8}, 2), noise({8}, 3) + 2, 0.1, 0.01});
  };
  EXPECT_BECOMES(batch_norm(layer(x)), "conv2d");
  EXPECT_BECOMES((by_channel(0) * layer(x) - by_channel(1)) / by_channel(2) * 3 + 1, "conv2d");
  EXPECT_BECOMES(call("aten::conv_transpose2d.input",
                      {x, noise({8, 4, 2, 2}), noise({8}), Shape{2, 2}, Shape{0, 0}, Shape{0, 0}, 2}) *
                     by_channel(0),
                 "conv_transpose2d");
  EXPECT_BECOMES((product(x, noise({6, 5})) + noise({5})) * 0.5, "linear");
  EXPECT_BECOMES(batch_norm(x * by_channel(0) + by_channel(1)), "batch_norm");
}

TEST(Simplifying, LeavesWhatIsNoScaleForEachChannel) {
  EXPECT_BECOMES(layer(x) * noise({6}), "conv2d", "mul");
  EXPECT_BECOMES(by_channel(0) / (layer(x) + 100), "conv2d", "div");
  EXPECT_BECOMES(layer(x) * noise({2, 8, 1, 1}), "conv2d", "mul");
  EXPECT_BECOMES(call("aten::add.Tensor", {layer(x), by_channel(0), 2}), "conv2d", "add");
  EXPECT_BECOMES(layer(x) * 1e7, "conv2d", "to", "mul");
  const auto read_twice = [](const Value& y) { return y * by_channel(0) + y; };
  EXPECT_BECOMES(read_twice(layer(x)), "conv2d", "mul", "add");
}

TEST(Simplifying, FoldsEvenPadding) {
  const auto pooled = [](const char* name, const Value& x) { return call(name, {x, Shape{3, 3}, Shape{2, 2}}); };
  const Shape even{1, 1, 1, 1, 0, 0, 0, 0};
  EXPECT_BECOMES(layer(padded(x, {2, 2})), "conv2d");
  EXPECT_BECOMES(pooled("aten::avg_pool2d", padded(x, even)), "avg_pool2d");
  EXPECT_BECOMES(pooled("aten::max_pool2d", padded(of("relu", x), even)), "relu", "max_pool2d");
  EXPECT_BECOMES(pooled("aten::max_pool2d", padded(x, even)), "constant_pad_nd", "max_pool2d");
  EXPECT_BECOMES(layer(padded(x, {0, 1, 0, 1})), "constant_pad_nd", "conv2d");
  EXPECT_BECOMES(layer(padded(x, even, 1)), "constant_pad_nd", "conv2d");
}

TEST(Simplifying, RebuildsActivations) {
  const auto clamp = [](const Value& x, double high) { return call("aten::clamp", {x, 0, high}); };
  const auto erf_gate = [](const Value& x) { return of("erf", x / std::numbers::sqrt2) + 1; };
  EXPECT_BECOMES(of("sigmoid", x) * x, "silu");
  EXPECT_BECOMES(x * 2 * of("sigmoid", x * 2), "mul", "silu");
  EXPECT_BECOMES(x * of("tanh", of("softplus", x)), "mish");
  EXPECT_BECOMES(x * of("tanh", of("log", of("exp", x) + 1)), "mish");
  EXPECT_BECOMES(x * erf_gate(x) * 0.5, "gelu");
  EXPECT_BECOMES(x * 0.5 * erf_gate(x), "gelu");
  EXPECT_BECOMES(x * (erf_gate(x) * 0.5), "gelu");
  EXPECT_BECOMES(x * 0.5 * (of("tanh", (x + power(x, 3) * 0.044715) * 0.7978845608) + 1), "gelu");
  EXPECT_BECOMES(x * 0.5 * (of("tanh", x * 0.7978845608 * (x * 0.044715 * x + 1)) + 1), "gelu");
  EXPECT_BECOMES(clamp(x + 3, 6) / 6, "hardsigmoid");
  EXPECT_BECOMES(x * clamp(x + 3, 6) / 6, "hardswish");
  EXPECT_BECOMES(x * clamp(x * (1.0 / 6) + 0.5, 1), "hardswish");
  EXPECT_BECOMES(x * call("aten::clamp_max", {call("aten::clamp_min", {x + 3, 0}), 6}) / 6, "hardswish");
  EXPECT_LACKS(x * of("sigmoid", x * 1.702), "silu");
  EXPECT_LACKS(x * erf_gate(x), "gelu");
  EXPECT_LACKS(clamp(x * 0.2 + 0.5, 1), "hardsigmoid");
}

TEST(Simplifying, RebuildsNormalisations) {
  const auto keras = [](const Value& x) {
    const Value factor = of("rsqrt", mean((x - mean(x, {3})) * (x - mean(x, {3})), {3}) + 1e-3) * noise({6});
    return x * factor + (noise({6}, 1) - mean(x, {3}) * factor);
  };
  const auto grouped = [](const Value& x) {
    const Value groups = tracing::reshape(x, {1, 2, 96});
    return tracing::reshape(
        call("aten::instance_norm", {groups, noise({2}), noise({2}, 1), {}, {}, true, 0.0, 1e-3, false}), planes());
  };
  EXPECT_BECOMES(normalised(x, {-1}) * noise({6}) + noise({6}, 1), "layer_norm");
  EXPECT_BECOMES(normalised(x, {3, 2}), "layer_norm");
  EXPECT_BECOMES(by_channel(0) * normalised(x, {1}) + by_channel(1), "permute", "layer_norm", "permute");
  EXPECT_BECOMES(normalised(permuted(x, {0, 2, 3, 1}), {3}) * noise({8}), "permute", "layer_norm");
  EXPECT_BECOMES(keras(x), "layer_norm");
  EXPECT_BECOMES(grouped(x) * by_channel(0) + by_channel(1), "group_norm");
  EXPECT_LACKS((x - mean(x, {3})) / of("sqrt", mean(power(x - mean(x, {3}), 2), {2}) + 1e-3), "layer_norm");
  EXPECT_LACKS(x / of("sqrt", mean(power(x - mean(x, {3}), 2), {3}) + 1e-3), "layer_norm");
}

TEST(Simplifying, RebuildsAttention) {
  const char* const fused = "scaled_dot_product_attention";
  const auto scores = [](const Value& x) { return product(x * 0.2, permuted(of("cos", x), {0, 1, 3, 2}) * 0.5); };
  const auto in_windows = [&](const Value& x) {
    const Value windows = tracing::reshape(scores(x) + noise({8, 4, 4}), {2, 4, 4, 4}) + noise({2, 1, 4, 4});
    return softmax(tracing::reshape(windows, {1, 8, 4, 4}));
  };
  const auto without_nan = [](const Value& x) { return call("aten::where.self", {of("isnan", x), number(0), x}); };
  EXPECT_BECOMES(product(softmax(scores(x) / 3 + noise({4, 4})), x), "cos", fused);
  EXPECT_BECOMES(product(without_nan(softmax(scores(x) + noise({4}) * 0)), x), "cos", fused);
  const auto keys = [](const Value& x) { return permuted(tracing::reshape(x, {1, 4, 8, 6}), {0, 2, 3, 1}) * 0.1; };
  EXPECT_BECOMES(product(softmax(product(x, keys(x))), x), "reshape", "permute", fused);
  EXPECT_BECOMES(product(in_windows(x), x), "cos", fused);
  EXPECT_LACKS(product(call("aten::softmax.int", {scores(x), 2}), x), fused);
  EXPECT_LACKS(product(softmax((scores(x) + noise({4, 4})) * 2), x), fused);
  EXPECT_LACKS(product(softmax(scores(x)), noise({4, 6})), fused);
}

TEST(Simplifying, DropsAndSharesWork) {
  const auto sliced = [](const Value& x, int start, int end) { return call("aten::slice.Tensor", {x, 1, start, end}); };
  const auto assigned = [&](const Value& x, int start, int end) {
    const Value part = call("aten::copy", {sliced(x, start, end), of("exp", sliced(x, start, end))});
    return call("aten::slice_scatter", {x, part, 1, start, end});
  };
  EXPECT_BECOMES(of("exp", call("aten::expand", {of("clone", sliced(x, 0, 99)), planes()}) * 1 + of("zeros_like", x)),
                 "exp");
  EXPECT_BECOMES(of("exp", x) + of("exp", x), "exp", "add");
  EXPECT_BECOMES(call("aten::unsqueeze", {call("aten::flatten.using_ints", {x, 1}), 0}), "reshape");
  EXPECT_BECOMES(call("aten::movedim.int", {call("aten::transpose.int", {x, 1, 2}), 3, 1}), "permute");
  EXPECT_BECOMES(assigned(assigned(x, 0, 2), 2, 8), "slice", "exp", "slice", "exp", "cat");
  EXPECT_BECOMES(call("aten::add.Scalar", {x, 1.0}) + call("aten::add.Scalar", {x, 1.0000001}), "add", "add", "add");
}

TEST(Simplifying, CancelsTensorFlowsTranspositions) {
  const auto last = [](const Value& x) { return permuted(layer(permuted(x, {0, 3, 1, 2})), {0, 2, 3, 1}); };
  const auto block = [&](const Value& x) {
    const Value first = last(x) * noise({8}) + noise({8}, 1);
    const Value activated = first * of("sigmoid", first);
    const Value excited = activated * of("sigmoid", last(mean(activated, {1, 2})));
    const Value shortcut = padded(activated, {0, 0, 0, 2});
    return last(of("relu", last(padded(excited, {0, 0, 1, 1, 0, 0})) + shortcut));
  };
  EXPECT_THAT(simplifies(block, {1, 4, 6, 8}),
              ElementsAre("permute", "conv2d", "silu", "mean", "conv2d", "sigmoid", "mul", "constant_pad_nd", "conv2d",
                          "add", "relu", "conv2d", "permute"));
}

TEST(Simplifying, DeepNestingIsTakenApartInSteps) {
  const auto nested = [](const Value& x) {
    Value whole = x;
    for (int i = 0; i < 200; ++i) whole = call("aten::cat", {Values{whole, x}});
    return call("aten::slice.Tensor", {whole, 0, 0, 1});
  };
  EXPECT_THAT(simplifies(nested, {1}), testing::SizeIs(testing::Lt(200)));
}

// A GPU's layers give 16 bits. Here the CPU's do.
Value at_16_bits(const Function& function) {
  ir::Graph graph = simple_graph([&](const Value& x) { return layer(function(layer(x))); });
  lower_precision(graph, Precision::fp16, false);
  return results_of(graph, noise(planes())).at(0);
}

TEST(Simplifying, ItsGraphsRunAt16Bits) {
  const Value mask = call("aten::gt.Scalar", {noise({4, 6}), 0.5});
  const Value places = call("aten::argsort", {noise(planes())});
  const std::vector<Function> functions{
      [](const Value& x) { return normalised(x * 1000, {3}); },
      [](const Value& x) { return x * 1000 * of("rsqrt", mean(power(x * 1000, 2), {1})); },
      [&](const Value& x) { return softmax(call("aten::masked_fill.Scalar", {x, mask, -3e38})); },
      [](const Value& x) { return call("aten::clamp", {x, 0.5, 3e38}); },
      [&](const Value& x) { return call("aten::scatter.src", {noise(planes()), 3, places, x}); },
      [](const Value& x) { return call("aten::einsum", {"bchw,wv->bchv", Values{x, noise({6, 6})}}); },
      [](const Value& x) {
        return call("aten::scaled_dot_product_attention",
                    {x, x, x, call("aten::tril", {noise({4, 4}) * 0 + -3e38, -1})});
      },
      [](const Value& x) { return call("aten::scaled_dot_product_attention", {x, x, x, mean(x, {3}) * noise({4})}); },
  };
  for (const Function& function : functions) {
    SCOPED_TRACE(&function - functions.data());
    EXPECT_TRUE(are_close(at_16_bits(function), layer(function(layer(noise(planes())))), 0.01));
  }
}

TEST(Simplifying, AConstantForEachChannelDoesNotWidenWhatFeedsALayer) {
  ir::Graph graph = simple_graph(
      [](const Value& x) { return of("relu", layer(of("relu", layer(x)) * by_channel(0))) * by_channel(1); });
  lower_precision(graph, Precision::fp16, false);
  std::vector<ir::DataType> types;
  for (const ir::Node& node : graph.body.nodes) {
    if (node.is("aten::mul")) types.push_back(graph.constant_as<ir::TensorConstant>(node.inputs[1])->type);
  }
  EXPECT_THAT(types, ElementsAre(ir::DataType::fp16, ir::DataType::fp32));
}

}  // namespace
}  // namespace gsttorch::test::traces
