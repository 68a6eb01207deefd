// Small networks that reach every kernel, at sizes that are no multiple of a tile. Each back end's tests compare their
// results with the reference back end's.
#pragma once

#include <gtest/gtest.h>

#include "engine/core/text.hpp"
#include "tests/engine/compiler/sketch.hpp"
#include "tests/engine/compiler/transformer_sketches.hpp"

namespace gsttorch::test {

class KernelCases : public testing::Test {
 protected:
  // `tolerance` is the error that fp16 storage can explain.
  virtual void compare(Sketch& net, Tensor output, const std::string& what, float tolerance) const = 0;

  void expect_matches_reference(Sketch& net, Tensor output, const std::string& what, float tolerance = 0.006F) const {
    compare(net, output, what, tolerance);
  }

  static void expect_near(const std::vector<float>& found, const std::vector<float>& expected, float tolerance,
                          const std::string& what) {
    int wrong = 0;
    for (std::size_t i = 0; i < found.size(); ++i)
      wrong += std::abs(found[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i])) ? 0 : 1;
    EXPECT_EQ(wrong, 0) << "of " << found.size() << " values, for " << what;
  }

  void check_stems() {
    for (const Sketch::Kernel kernel : {Sketch::Kernel{3, 2}, {6, 2, 2}, {7, 2}, {2, 2, 0}, {3, 1}}) {
      for (const int channels : {8, 16, 48, 80}) {
        Sketch net(2, 37, channels == 48 ? 30 : 152);
        expect_matches_reference(net, net.layer(net.input, channels, kernel), concat(kernel.size, " to ", channels));
      }
    }
  }

  void check_convolutions() {
    const std::vector<Sketch::Kernel> kernels{{1},          {3},       {3, 2},          {1, 2},
                                              {5},          {7, 2},    {3, 1, 0},       {3, 1, 2, 2},
                                              {3, 2, 2, 2}, {2, 1, 1}, {3, 1, 1, 1, 2}, {3, 1, 6, 6}};
    for (const Sketch::Kernel& kernel : kernels) {
      for (const auto& [from, to] : {std::pair{16, 16}, {90, 70}, {32, 254}, {64, 128}, {6, 2}}) {
        Sketch net(2, 11, 45);
        expect_matches_reference(
            net, net.layer(net.layer(net.input, from, {}), to, kernel),
            concat(from, " to ", to, " by ", kernel.size, '/', kernel.stride, ", padded ", kernel.padding));
      }
    }
  }

  void check_residuals_depthwise_layers_and_pools() {
    for (const int channels : {16, 20, 96, 256}) {
      Sketch net(3, channels == 256 ? 6 : 9, channels >= 96 ? 9 : 23);
      const Tensor x = net.layer(net.input, channels, {});
      for (const Sketch::Kernel kernel :
           {Sketch::Kernel{1}, {3}, {3, 1, 1, 1, channels}, {5, 1, 2, 1, channels}, {7, 1, 3, 1, channels}}) {
        expect_matches_reference(net, net("add", {x, net.layer(x, channels, kernel)}), "a residual after");
        expect_matches_reference(net, net("relu", {net("add", {net.convolve(x, channels, kernel), x})}),
                                 "a residual before");
      }
      for (const int size : {3, 5})
        expect_matches_reference(net, net.layer(x, channels, {size, 2, size / 2, 1, channels}),
                                 "a strided depthwise layer");
      for (const int size : {2, 3, 5, 9}) {
        expect_matches_reference(
            net, net("max_pool2d", {x, Shape{size}, Shape{size <= 3 ? 2 : 1}, Shape{size / 2}, Shape{1}, number(0)}),
            "a maximum");
        expect_matches_reference(
            net, net("avg_pool2d", {x, Shape{size}, Shape{1}, Shape{size / 2}, number(0), number(1)}), "a mean");
      }
    }
  }

  // The GPU has another kernel for a 3x3 layer with this many outputs.
  void check_large_depthwise_layers() {
    Sketch net(2, 73, 75);
    const Tensor x = net.layer(net.input, 100, {});
    expect_matches_reference(net, net("add", {x, net.layer(x, 100, {3, 1, 1, 1, 100})}), "a large depthwise layer");
  }

  void check_elementwise_and_heads() {
    for (const int width : {32, 44}) {
      Sketch net(3, 20, width);
      for (const int classes : {3, 16})
        expect_matches_reference(net, small_detector(net, classes), "a detector", 0.03F);
      expect_matches_reference(net, anchored_detector(net), "anchors");
      const Tensor x = net.layer(net.input, 24, {});
      for (const char* name :
           {"abs", "cos", "sin", "erf", "exp", "gelu", "hardsigmoid", "hardswish", "mish", "neg", "relu6", "tanh"})
        expect_matches_reference(net, net(name, {x}), name);
      expect_matches_reference(net, net("div", {net("leaky_relu", {x, 0.1}), net("exp", {net.constant({24, 1, 1})})}),
                               "a quotient");
      expect_matches_reference(net, net("sqrt", {net("softplus", {x, number(1), number(20)})}), "a root");
      expect_matches_reference(net, net("log", {net("sigmoid", {x})}), "a logarithm");
      expect_matches_reference(net, net("prelu", {x, net.constant({24})}), "a slope for each channel");
      for (const char* name : {"maximum", "minimum"})
        expect_matches_reference(net, net(name, {x, net.constant({width})}), name);
      for (const int dimension : {1, 2, 3})
        expect_matches_reference(net, net("softmax", {x, number(dimension)}), "a softmax");
    }
    Sketch net(2, 5, 7);
    const Tensor scores = net.convolve(net.input, 91, {});
    expect_matches_reference(net, net("softmax", {scores, number(1)}), "a long softmax");
    expect_matches_reference(net, net("softmax", {net("permute", {scores, Shape{0, 2, 3, 1}}), number(3)}),
                             "a long softmax at the end");
  }

  // A second layer follows each, since a GPU copies a network's output and the CPU writes it in place.
  void check_activations() {
    const std::vector<std::pair<const char*, Argument>> activations{
        {"relu", {}},      {"relu6", {}},   {"leaky_relu", 0.1}, {"leaky_relu", -1.5},
        {"hardswish", {}}, {"sigmoid", {}}, {"gelu", {}}};
    for (const auto& [name, slope] : activations) {
      Sketch net(2, 18, 24);
      const Tensor x = net("mul", {net.layer(net.input, 20, {}), 6.});
      for (const Tensor sum : {net.convolve(net.input, 20, {3, 2}), net.convolve(x, 20, {}), net.convolve(x, 20, {3}),
                               net.convolve(x, 20, {.size = 3, .groups = 20})})
        expect_matches_reference(net, net.convolve(net(name, {sum, slope}), 8, {}), name, 0.03F);
    }
  }

  void check_linear_layers_and_norms() {
    for (const int channels : {8, 96, 264, 1032}) {
      Sketch net(2, 13, 20);
      const Tensor x = tokens_of(net, net.convolve(net.input, channels, {4, 4, 0}));
      const Tensor placed = net("add", {x, net.constant({15, channels}, 1, true)});
      const Tensor hidden = net("gelu", {net.linear(net.norm(placed), 36)});
      expect_matches_reference(net, net.norm(net("add", {placed, net.linear(hidden, channels)})),
                               concat("a block of ", channels), 0.015F);
      expect_matches_reference(net, net.linear(net("select", {x, number(1), number(2)}), 5), "one token");
    }
  }

  void check_attention() {
    struct Case {
      int heads, rows, depth, width;
    };
    // The last has enough queries for a GPU's larger blocks.
    for (const auto [heads, rows, depth, width] :
         {Case{1, 1, 8, 8}, {3, 64, 32, 32}, {2, 150, 32, 64}, {2, 67, 64, 64}, {2, 33, 40, 24}, {100, 333, 8, 8}}) {
      Sketch net(2, 1, rows);
      const Tensor x = tokens_of(net, net.layer(net.input, 16, {}));
      const std::int64_t keys = heads > 3 ? 70 : rows;
      const Tensor few = net("narrow", {x, number(1), number(0), number(keys)});
      std::vector<Argument> arguments{heads_of(net, net("mul", {x, 4.}), heads, depth),
                                      heads_of(net, few, heads, depth), heads_of(net, few, heads, width)};
      const std::string what = concat(heads, " heads of ", rows, " rows, ", depth, " deep and ", width, " wide");
      expect_matches_reference(net, net("scaled_dot_product_attention", arguments), what, 0.01F);
      // The logarithm is minus infinity for half of the keys, and for all keys of half of the queries.
      const Tensor allowed =
          net("mul", {net("relu", {net.constant({2, 1, rows, 1})}), net("relu", {net.constant({keys})})});
      arguments.emplace_back(net("log", {allowed}));
      if (heads <= 3)
        expect_matches_reference(net, net("scaled_dot_product_attention", arguments), what + ", masked", 0.01F);
    }
  }

  void check_deformable_attention() {
    for (const bool aligns_corners : {false, true}) {
      Sketch net(3, 7, 9);
      expect_matches_reference(net, deformable_layer(net, aligns_corners), "two levels", 0.02F);
    }
  }

  void check_uneven_padding() {
    for (const Shape& amounts : {Shape{0, 1, 0, 1}, Shape{1, 0, 1, 2}, Shape{1, 2, 1, 0}}) {
      Sketch net(2, 15, 16);
      expect_matches_reference(net, net.layer(net("constant_pad_nd", {net.input, amounts, 0.}), 16, {3, 2, 0}),
                               "a stem");
      const Tensor x = net.layer(net.input, 24, {});
      const Tensor padded = net("constant_pad_nd", {x, amounts, 0.});
      for (const Sketch::Kernel kernel : {Sketch::Kernel{1}, {3, 1, 0}, {3, 2, 0}, {3, 2, 0, 1, 24}, {5, 2, 1, 1, 24}})
        expect_matches_reference(net, net.layer(padded, 24, kernel), concat(kernel.size, '/', kernel.stride));
      const Tensor walled = net("constant_pad_nd", {x, amounts, -HUGE_VAL});
      expect_matches_reference(net, net("max_pool2d", {walled, Shape{3}, Shape{2}, Shape{0}, Shape{1}, number(0)}),
                               "a maximum");
      expect_matches_reference(net, net("avg_pool2d", {x, Shape{3}, Shape{2}, Shape{1}, number(1), number(0)}),
                               "a mean that rounds up");
    }
  }

  void check_resampling_and_shuffles() {
    for (const int channels : {6, 16, 58}) {
      Sketch net(2, 9, 16);
      const Tensor x = net.layer(net.input, channels, {});
      const auto expect = [&](const char* name, const std::vector<Argument>& arguments) {
        expect_matches_reference(net, net(name, arguments), concat(name, " of ", channels));
        expect_matches_reference(net, net.layer(net(name, arguments), 8, {}), concat(name, " before a layer"));
      };
      expect("upsample_bilinear2d", {x, Shape{20, 25}, number(0)});
      expect("upsample_nearest2d", {x, Shape{5, 21}});
      expect("adaptive_avg_pool2d", {x, Shape{2, 3}});
      expect("mean", {x, Shape{2, 3}, number(1)});
      expect("mean", {x, Shape{1}, number(1)});
      expect("flip", {x, Shape{0, 1, 3}});
      expect("constant_pad_nd", {x, Shape{2, -1, 0, 1, 0, 3}, 0.5});
      expect("channel_shuffle", {x, number(2)});
      for (const int size : {2, 3, 4})
        expect("conv_transpose2d", {x, net.constant({channels, 16, size, size}, 0.2F), net.constant({16}), Shape{2},
                                    Shape{size / 3}, Shape{0}, number(1), Shape{1}});
      const Tensor means = net("mean", {x, Shape{2, 3}, number(0)});
      expect_matches_reference(net, net("linear", {means, net.constant({10, channels}), net.constant({10})}),
                               "a linear layer");
      expect_matches_reference(net, net("sum", {net.to_fp32(x), Shape{3}, number(0)}), "a sum in fp32", 0.03F);
    }
    Sketch net(2, 9, 16);
    const Tensor x = net.to_fp32(net.layer(net.input, 16, {}));
    const Tensor squeezed = net.layer(net("mean", {x, Shape{2, 3}, number(1)}), 2, {});
    const Tensor gated = net("mul", {x, net("sigmoid", {net.convolve(squeezed, 16, {})})});
    expect_matches_reference(net, net("avg_pool2d", {gated, Shape{3}, Shape{2}, Shape{1}, number(0), number(1)}),
                             "a narrow gate and a pool in fp32", 0.03F);
  }
};

}  // namespace gsttorch::test
