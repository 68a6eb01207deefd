// Small networks that reach every kernel, at sizes that are no multiple of a tile. Each back end's tests compare their
// results with the reference back end's.
#pragma once

#include <gtest/gtest.h>

#include "engine/core/text.hpp"
#include "tests/engine/compiler/sketch.hpp"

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
    const std::vector<Sketch::Kernel> kernels{
        {1}, {3}, {3, 2}, {1, 2}, {5}, {7, 2}, {3, 1, 0}, {3, 1, 2, 2}, {3, 2, 2, 2}, {2, 1, 1}, {3, 1, 1, 1, 2}};
    for (const Sketch::Kernel& kernel : kernels) {
      for (const auto& [from, to] : {std::pair{16, 16}, {90, 70}, {32, 254}, {6, 2}}) {
        Sketch net(2, 11, 45);
        expect_matches_reference(
            net, net.layer(net.layer(net.input, from, {}), to, kernel),
            concat(from, " to ", to, " by ", kernel.size, '/', kernel.stride, ", padded ", kernel.padding));
      }
    }
  }

  void check_residuals_depthwise_layers_and_pools() {
    for (const int channels : {16, 20, 96}) {
      Sketch net(3, 13, 9);
      const Tensor x = net.layer(net.input, channels, {});
      for (const Sketch::Kernel kernel : {Sketch::Kernel{1}, {3}, {3, 1, 1, 1, channels}, {7, 1, 3, 1, channels}}) {
        expect_matches_reference(net, net("add", {x, net.layer(x, channels, kernel)}), "a residual after");
        expect_matches_reference(net, net("relu", {net("add", {net.convolve(x, channels, kernel), x})}),
                                 "a residual before");
      }
      expect_matches_reference(net, net.layer(x, channels, {3, 2, 1, 1, channels}), "a strided depthwise layer");
      for (const int size : {2, 3, 5}) {
        expect_matches_reference(
            net, net("max_pool2d", {x, Shape{size}, Shape{size == 3 ? 2 : 1}, Shape{size / 2}, Shape{1}, number(0)}),
            "a maximum");
        expect_matches_reference(
            net, net("avg_pool2d", {x, Shape{size}, Shape{1}, Shape{size / 2}, number(0), number(1)}), "a mean");
      }
    }
  }

  void check_elementwise_and_heads() {
    for (const int width : {32, 44}) {
      Sketch net(3, 20, width);
      for (const int classes : {3, 16})
        expect_matches_reference(net, small_detector(net, classes), "a detector", 0.03F);
      expect_matches_reference(net, anchored_detector(net), "anchors");
      const Tensor x = net.layer(net.input, 24, {});
      for (const char* name : {"exp", "hardsigmoid", "hardswish", "neg", "relu6"})
        expect_matches_reference(net, net(name, {x}), name);
      expect_matches_reference(net, net("div", {net("leaky_relu", {x, 0.1}), net("exp", {net.constant({24, 1, 1})})}),
                               "a quotient");
      for (const int dimension : {1, 2, 3})
        expect_matches_reference(net, net("softmax", {x, number(dimension)}), "a softmax");
    }
  }
};

}  // namespace gsttorch::test
