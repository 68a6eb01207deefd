// The passes, the layout and the sharing of memory, run through the reference executor.
#include <gmock/gmock.h>

#include <numeric>

#include "engine/backends/cpu/support.hpp"
#include "engine/backends/reference/executor.hpp"
#include "tests/engine/compiler/transformer_sketches.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

std::vector<std::string> steps_of(const plan::Plan& plan) {
  std::vector<std::string> steps(plan.steps.size());
  std::ranges::transform(plan.steps, steps.begin(), plan::describe_step);
  return steps;
}

auto count(const plan::Plan& plan, const std::string& kind) {
  return std::ranges::count_if(steps_of(plan), [&](const std::string& step) { return step.starts_with(kind); });
}

// With no pass applied, and memory of its own for each buffer.
plan::Plan as_written(const plan::Graph& graph) {
  plan::Plan plan = plan::lay_out(graph, plan::cuda_backend());
  for (plan::Buffer& buffer : plan.buffers) {
    buffer.offset = plan.arena_bytes;
    plan.arena_bytes += (buffer.bytes + 255) / 256 * 256;
  }
  return plan;
}

// Compiles it, and expects the same values but for the roundings that merged steps spare.
plan::Plan checked(Sketch& net, Tensor output, float tolerance = 0.01F) {
  plan::Plan plan = net.compile(output);
  const std::vector<float> found = run_reference(plan, nullptr, net.pictures)[0].values;
  const std::vector<float> expected = run_reference(as_written(net.graph), nullptr, net.pictures)[0].values;
  EXPECT_EQ(found.size(), expected.size());
  EXPECT_GT(std::ranges::max(expected), std::ranges::min(expected));
  for (std::size_t i = 0; i < found.size() && !testing::Test::HasFailure(); ++i) {
    EXPECT_NEAR(found[i], expected[i], tolerance * (1 + std::abs(expected[i]))) << "value " << i;
  }
  return plan;
}

TEST(Plan, AConvolutionTakesInItsActivationAndResidual) {
  Sketch net(1, 8, 8);
  const Tensor x = net.layer(net.input, 8, {3, 2});
  const Tensor sum = net.convolve(x, 8, {3});
  const Tensor after = net("add", {x, net("mul", {sum, net("sigmoid", {sum})})});
  const Tensor before = net("relu", {net("add", {net.convolve(after, 8, {}), after})});
  EXPECT_THAT(steps_of(checked(net, before)),
              ElementsAre("stem 1x8x4x4 from 3 by 3/2 activated", "convolution 1x8x4x4 from 8 by 3/1 activated added",
                          "convolution 1x8x4x4 from 8 by 1/1 activated added", "copy 1x8x4x4"));
}

TEST(Plan, ASumThatIsAlsoReadElsewhereKeepsItsValue) {
  Sketch net(1, 8, 8);
  const Tensor sum = net.convolve(net.input, 8, {3, 2});
  const plan::Plan plan = checked(net, net("sub", {net("relu", {sum}), sum}));
  EXPECT_EQ(steps_of(plan).front(), "stem 1x8x4x4 from 3 by 3/2");
}

TEST(Plan, ALayerTakesInUnevenPaddingAndMobileActivations) {
  Sketch net(1, 8, 8);
  const auto pad = [&](Tensor x, double fill) { return net("constant_pad_nd", {x, Shape{0, 1, 0, 1}, fill}); };
  Tensor x = net("relu6", {net.convolve(pad(net.input, 0), 8, {3, 2, 0})});
  x = net("leaky_relu", {net.convolve(x, 8, {}), 0.1});
  x = net.convolve(pad(x, 0), 8, {2, 1, 0, 1, 8});
  x = net("mul", {x, net("hardsigmoid", {x})});
  const auto pool = [&](Tensor from) {
    return net("max_pool2d", {from, Shape{2}, Shape{1}, Shape{0}, Shape{1}, number(0)});
  };
  // Zeros are not neutral in a maximum, so the second padding stays.
  EXPECT_THAT(steps_of(checked(net, pool(pad(pool(pad(x, -INFINITY)), 0)))),
              ElementsAre("stem 1x8x4x4 from 3 by 3/2 activated", "convolution 1x8x4x4 from 8 by 1/1 activated",
                          "depthwise 1x8x4x4 from 8 by 2/1 activated", "pool 1x8x4x4", "resample 1x8x4x5",
                          "resample 1x8x5x5", "pool 1x8x4x4", "copy 1x8x4x4"));
}

TEST(Plan, OnTheCpuAShuffleIsOneCopyAndAHeadNone) {
  Sketch net(1, 8, 8);
  const Tensors halves{net.layer(net.input, 58, {}), net.layer(net.input, 58, {})};
  const Tensor shuffled = net("channel_shuffle", {net("cat", {halves, number(1)}), number(2)});
  Tensors rows = std::get<Tensors>(net.call("chunk", {shuffled, number(2), number(1)}));
  for (Tensor& part : rows)
    part = net("reshape", {net("permute", {net.convolve(part, 12, {}), Shape{0, 2, 3, 1}}), Shape{1, -1, 4}});
  EXPECT_EQ(count(net.compile(net("cat", {rows, number(1)}), plan::cpu_backend()), "copy"), 1);
}

TEST(Plan, SplittingAndJoiningCostNoStep) {
  Sketch net(2, 8, 8);
  const plan::Plan plan = checked(net, split_block(net, net.layer(net.input, 16, {3, 2}), 8));
  EXPECT_EQ(count(plan, "convolution"), 4);
  EXPECT_EQ(plan.steps.size(), 6);  // With the stem, and the copy to fp32.
}

TEST(Plan, PartsThatAKernelCannotAddressAreCopied) {
  Sketch net(2, 8, 8);
  EXPECT_GT(count(checked(net, split_block(net, net.layer(net.input, 16, {3, 2}), 6)), "copy"), 1);
}

TEST(Plan, AValueMayBeJoinedTwice) {
  Sketch net(2, 8, 8);
  const Tensor x = net.layer(net.input, 8, {3, 2});
  const Tensor twice = net("cat", {Tensors{x, net.layer(x, 8, {}), x}, number(1)});
  checked(net, net.layer(net("cat", {Tensors{net.layer(twice, 8, {}), x}, number(1)}), 8, {}));
}

TEST(Plan, PiecesJoinedInAnotherOrderAreMoved) {
  Sketch net(1, 8, 8);
  const auto parts = std::get<Tensors>(net.call("chunk", {net.layer(net.input, 16, {3, 2}), number(2), number(1)}));
  const auto in_order = [&](const Tensors& order) {
    return run_reference(net.compile(net("cat", {order, number(1)})), nullptr, net.pictures)[0].values;
  };
  std::vector<float> expected = in_order(parts);
  std::ranges::rotate(expected, expected.begin() + std::ssize(expected) / 2);
  EXPECT_EQ(in_order({parts[1], parts[0]}), expected);
}

TEST(Plan, ArithmeticBecomesOneStepAndKeepsItsOrder) {
  Sketch net(1, 8, 8);
  const Tensor x = net.to_fp32(net.convolve(net.input, 8, {3, 2}));
  const Tensor scaled = net("div", {net.constant({8, 1, 1}, 1, true), net("add", {net("exp", {x}), 1.})});
  const plan::Plan plan = checked(net, net("sub", {net.constant({4, 4}, 1, true), scaled}), 1e-5F);
  EXPECT_THAT(steps_of(plan), ElementsAre(StartsWith("stem"), "arithmetic 1x8x4x4"));
}

TEST(Plan, AHeadKeepsFractionsThatFp16WouldLose) {
  Sketch net(1, 8, 8);
  const Tensor x = net.to_fp32(net.convolve(net.input, 8, {3, 2}));
  const std::vector<float> small = run_reference(net.compile(x), nullptr, net.pictures)[0].values;
  const std::vector<float> large = run_reference(net.compile(net("add", {x, 600.})), nullptr, net.pictures)[0].values;
  for (std::size_t i = 0; i < small.size(); ++i) ASSERT_NEAR(large[i] - 600, small[i], 1e-4);
}

TEST(Plan, InFp32ALayerWithOneOutputIsAWeightedSum) {
  Sketch net(1, 8, 8);
  const Tensor x = net.layer(net.input, 16, {3, 2});
  const Tensor weight = net.constant({1, 16, 1, 1});
  const Tensor bias = net.constant({1}, 9);
  const auto plan_from = [&](Tensor from) {
    return net.compile(net("conv2d", {from, weight, bias, Shape{1}, Shape{0}, Shape{1}, number(1)}));
  };
  const plan::Plan plan = plan_from(net.to_fp32(x));
  EXPECT_EQ(count(plan, "reduce"), 1);
  EXPECT_THAT(
      run_reference(plan, nullptr, net.pictures)[0].values,
      testing::Pointwise(testing::FloatNear(0.01F), run_reference(plan_from(x), nullptr, net.pictures)[0].values));
}

TEST(Plan, InFp32SmallLayersAndAveragePoolsAreResampled) {
  Sketch net(2, 10, 14);
  const Tensor x = net.layer(net.input, 4, {3, 2});
  const Tensor weight = net.constant({6, 4, 1, 1});
  const Tensor matrix = net.constant({6, 4});
  const Tensor bias = net.constant({6});
  const auto values_from = [&](Tensor from) {
    const Tensors results{
        net("conv2d", {from, weight, bias, Shape{1}, Shape{0}, Shape{1}, number(1)}),
        net("linear", {net("mean", {from, Shape{2, 3}, number(0)}), matrix, bias}),
        net("avg_pool2d", {from, Shape{3, 2}, Shape{2}, Shape{1, 0}, number(1), number(0)}),
    };
    std::vector<float> values;
    for (const Tensor result : results) {
      const std::vector<float> more = run_reference(net.compile(result), nullptr, net.pictures)[0].values;
      values.insert(values.end(), more.begin(), more.end());
    }
    return values;
  };
  const std::vector<float> expected = values_from(x);
  EXPECT_THAT(values_from(net.to_fp32(x)), testing::Pointwise(testing::FloatNear(0.01F), expected));
}

TEST(Plan, DetectorsGiveTheSameAsWritten) {
  for (const int classes : {3, 16}) {
    Sketch net(2, 12, 16);
    EXPECT_EQ(count(checked(net, small_detector(net, classes), 0.1F), "reduce"), 1);
  }
  Sketch net(2, 12, 16);
  EXPECT_EQ(count(checked(net, anchored_detector(net)), "arithmetic"), 3);
}

TEST(Plan, ALongLineOfLayersNeedsMemoryForTwo) {
  Sketch net(1, 16, 16);
  Tensor x = net.layer(net.input, 16, {3, 2});
  for (int i = 0; i < 10; ++i) x = net.layer(x, 16, {});
  EXPECT_EQ(checked(net, net.layer(x, 1, {})).arena_bytes, 2 * (2 * 16 * 8 * 8));
}

TEST(Plan, ADenseLayerBeginsWhereItsInputWasLastTouched) {
  Sketch net(1, 8, 8);
  const Tensor fork = net.layer(net.layer(net.input, 8, {3, 2}), 8, {});
  const Tensor depthwise = net.layer(net.layer(fork, 8, {3}), 8, {.size = 3, .groups = 8});
  const Tensors branches{net.layer(depthwise, 8, {}), net.layer(fork, 8, {5})};
  const plan::Plan plan = net.compile(net("cat", {branches, number(1)}));
  const std::vector<std::string> steps = steps_of(plan);
  const std::vector<bool> backwards = plan::backward_steps(plan);
  std::vector<std::string> found;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].starts_with("copy")) found.push_back((backwards[i] ? "< " : "> ") + steps[i]);
  }
  EXPECT_THAT(found, ElementsAre(StartsWith("> stem"), StartsWith("< convolution 1x8x4x4 from 8 by 1/1"),
                                 StartsWith("> convolution 1x8x4x4 from 8 by 3/1"), StartsWith("> depthwise"),
                                 StartsWith("< convolution 1x8x4x4 from 8 by 1/1"),
                                 StartsWith("< convolution 1x8x4x4 from 8 by 5/1")));
}

TEST(Plan, ATransformersBlockCopiesNothingAndAddsInItsLayers) {
  Sketch net(2, 4, 6);
  const Tensor x = net.norm(tokens_of(net, net.layer(net.input, 16, {3, 2})));
  const Tensor heads =
      net("scaled_dot_product_attention", {heads_of(net, x, 2, 8), heads_of(net, x, 2, 8), heads_of(net, x, 2, 8)});
  const Tensor joined = net("flatten", {net("transpose", {heads, number(1), number(2)}), number(2), number(3)});
  const Tensor y = net.norm(net("add", {net.to_fp32(x), net.linear(joined, 16)}));
  const std::vector<std::string> steps = steps_of(net.compile(net("gelu", {net.linear(y, 8)})));
  const auto linear = StartsWith("linear");
  EXPECT_THAT(std::vector(steps.end() - 9, steps.end()),
              ElementsAre(StartsWith("norm"), linear, linear, linear, StartsWith("attention"),
                          testing::EndsWith("added"), StartsWith("norm"), testing::EndsWith("activated"),
                          StartsWith("copy")));  // The output is in fp32.
}

TEST(Plan, DeformableAttentionReadsEachPicturesMapsInPlace) {
  Sketch net(3, 6, 8);
  const plan::Plan plan = net.compile(deformable_layer(net, false));
  EXPECT_EQ(count(plan, "deformable"), 2);
  const auto maps =
      std::ranges::find_if(plan.steps, [](const plan::Step& step) { return step.output.shape == Shape{3, 32, 1, 60}; });
  ASSERT_NE(maps, plan.steps.end());
  for (const plan::Step& step : plan.steps) {
    if (!std::holds_alternative<plan::DeformableAttention>(step.operation)) continue;
    EXPECT_EQ(step.inputs[0].buffer, maps->output.buffer);
  }
}

TEST(Plan, WhatNothingReadsIsDropped) {
  Sketch net(1, 8, 8);
  const Tensor x = net.layer(net.input, 8, {3, 2});
  net.layer(net.layer(x, 8, {}), 8, {});
  EXPECT_EQ(count(checked(net, x), "convolution"), 0);
}

TEST(Plan, OperatorsItCannotRunAreDeclined) {
  for (const plan::KernelBackend* backend : {&plan::cuda_backend(), &plan::cpu_backend()}) {
    Sketch net(1, 4, 10000);
    net.backend = backend;
    const Tensor x = net.layer(net.input, 32, {3, 2});
    EXPECT_THROW(net("cumsum", {x, number(1)}), std::invalid_argument);
    if (backend == &plan::cuda_backend()) {
      EXPECT_THROW(net.convolve(x, 16, {5, 3}), std::invalid_argument);
      EXPECT_THROW(net.convolve(x, 16, {9}), std::invalid_argument);
    }
    EXPECT_THROW(net.convolve(x, 32, {.groups = 16}), std::invalid_argument);
    EXPECT_THROW(net("softmax", {x, number(3)}), std::invalid_argument);
    EXPECT_THROW(net("view", {x, Shape{1, 2, 2, 2, 2, 100, -1}}), std::invalid_argument);
    EXPECT_EQ(std::ranges::count_if(net.graph.nodes, &plan::Node::as<plan::Convolution>), 1);
  }
}

TEST(Plan, TheRulesHaveNoneOfAKernelsLimits) {
  Sketch net(1, 2, 200);
  net.backend = &plan::reference_backend();
  const Tensor x = net.convolve(net.convolve(net.layer(net.input, 16, {9}), 32, {.groups = 16}), 4, {3, 3});
  const Tensor shares = net("softmax", {net("view", {x, Shape{1, 1, 1, 2, 2, 1, 67}}), number(6)});
  const std::vector<float> values = run_reference(net.compile(shares), nullptr, net.pictures)[0].values;
  ASSERT_EQ(values.size(), 4 * 67);
  EXPECT_NEAR(std::reduce(values.begin(), values.begin() + 67), 1, 0.01);
}

TEST(Plan, FusionStopsAtTheBackEndsLimit) {
  Sketch net(1, 8, 8);
  Tensor x = net.convolve(net.input, 8, {3, 2});
  for (int i = 0; i <= kMaxElementwiseSteps; ++i) x = net("mul", {x, 1.25});
  EXPECT_EQ(count(checked(net, x), "arithmetic"), 2);
  EXPECT_EQ(count(net.compile(x, plan::reference_backend()), "arithmetic"), 1);
}

}  // namespace
}  // namespace gsttorch::test
