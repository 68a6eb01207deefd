// Builds small graphs from PyTorch's operators, with seeded weights.
#pragma once

#include <random>

#include "engine/backends/cuda/support.hpp"
#include "engine/compiler/operators.hpp"
#include "engine/compiler/plan.hpp"
#include "engine/core/half.hpp"

namespace gsttorch::test {

using plan::Argument;
using plan::Tensor;
using Tensors = std::vector<Tensor>;

// Brace initialisation cannot choose between a variant's integer and its list.
inline Argument number(std::int64_t value) {
  return value;
}

class Sketch {
 public:
  Sketch(int batch, int height, int width) : input{graph.add({plan::Input{}, {}, {batch, 3, height, width}})} {
    pictures = noise(graph[input.id].shape, 1);
  }

  Argument call(const std::string& name, const std::vector<Argument>& arguments) {
    const plan::Added added = plan::add_operator(graph, *backend, "aten::" + name, arguments);
    if (!added.support) throw std::invalid_argument(added.support.obstacle);
    return added.result;
  }

  Tensor operator()(const std::string& name, const std::vector<Argument>& arguments) {
    return std::get<Tensor>(call(name, arguments));
  }

  Tensor constant(const Shape& shape, float scale = 1, bool is_fp32 = false) {
    const auto values = std::make_shared<PlainTensor>(PlainTensor{shape, noise(shape, scale)});
    return {graph.add({plan::Constant{values}, {}, shape, plan::Type::f32, is_fp32})};
  }

  struct Kernel {
    int size = 1;
    int stride = 1;
    int padding = size / 2;
    int dilation = 1;
    int groups = 1;
  };

  Tensor convolve(Tensor from, int channels, const Kernel& kernel) {
    const std::int64_t inputs = graph[from.id].shape[1] / kernel.groups;
    const float scale = 2 / std::sqrt(static_cast<float>(inputs * kernel.size * kernel.size));
    return (*this)("conv2d",
                   {from, constant({channels, inputs, kernel.size, kernel.size}, scale), constant({channels}),
                    Shape{kernel.stride}, Shape{kernel.padding}, Shape{kernel.dilation}, number(kernel.groups)});
  }

  Tensor layer(Tensor from, int channels, const Kernel& kernel) {
    return (*this)("silu", {convolve(from, channels, kernel)});
  }
  Tensor linear(Tensor from, int channels) {
    const std::int64_t inputs = graph[from.id].shape.back();
    const float scale = 2 / std::sqrt(static_cast<float>(inputs));
    return (*this)("linear", {from, constant({channels, inputs}, scale), constant({channels})});
  }
  // With the casts that the precision pass puts around it.
  Tensor norm(Tensor from) {
    const Shape row{graph[from.id].shape.back()};
    return {plan::add_cast(graph, (*this)("layer_norm", {to_fp32(from), row, constant(row), constant(row), 1e-5}).id,
                           false)};
  }
  Tensor to_fp32(Tensor from) { return {plan::add_cast(graph, from.id, true)}; }

  plan::Plan compile(Tensor output) { return compile(output, *backend); }
  plan::Plan compile(Tensor output, const plan::KernelBackend& runs_on) {
    graph.outputs = {output.id};
    return plan::compile(graph, runs_on);
  }

  const plan::KernelBackend* backend = &plan::cuda_backend();  // It decides which operators are taken.
  plan::Graph graph;
  Tensor input;
  std::vector<float> pictures;

 private:
  std::vector<float> noise(const Shape& shape, float scale) {
    std::vector<float> values(plan::count_of(shape));
    for (float& value : values)
      value = plan::to_float(plan::to_half(std::uniform_real_distribution(-scale, scale)(random_)));
    return values;
  }

  std::minstd_rand random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time.
};

// Split, a bottleneck with a shortcut, and all of it joined.
inline Tensor split_block(Sketch& net, Tensor from, int half) {
  Tensors parts = std::get<Tensors>(net.call("chunk", {net.layer(from, 2 * half, {}), number(2), number(1)}));
  parts.push_back(net("add", {parts[1], net.layer(net.layer(parts[1], half, {3}), half, {3})}));
  return net.layer(net("cat", {parts, number(1)}), 2 * half, {});
}

// Two scales, with pooling and upsampling between them, and a head that takes the mean of a distribution.
inline Tensor small_detector(Sketch& net, int classes) {
  const Tensor fine = split_block(net, net.layer(net.input, 16, {3, 2}), 16);
  const Tensor coarse = net.layer(fine, 32, {3, 2});
  const Tensor pooled = net("max_pool2d", {coarse, Shape{5}, Shape{1}, Shape{2}, Shape{1}, number(0)});
  const Tensor spread = net("upsample_nearest2d", {pooled, {}, std::vector{2., 2.}});
  const std::int64_t batch = net.graph[fine.id].shape[0];
  Tensors levels;
  for (const Tensor level : {net("cat", {Tensors{spread, fine}, number(1)}), coarse}) {
    const Tensors halves{net.to_fp32(net.convolve(level, 64, {})), net.to_fp32(net.convolve(level, classes, {}))};
    levels.push_back(net("view", {net("cat", {halves, number(1)}), Shape{batch, 64 + classes, -1}}));
  }
  const auto parts =
      std::get<Tensors>(net.call("split", {net("cat", {levels, number(2)}), Shape{64, classes}, number(1)}));
  const Tensor bins = net("transpose", {net("view", {parts[0], Shape{batch, 4, 16, -1}}), number(2), number(1)});
  const Tensor mean = net("conv2d", {net("softmax", {bins, number(1)}),
                                     net.constant({1, 16, 1, 1}, 8, true),
                                     {},
                                     Shape{1},
                                     Shape{0},
                                     Shape{1},
                                     number(1)});
  const Tensor sides = net("view", {mean, Shape{batch, 4, -1}});
  const Tensor boxes =
      net("mul", {net("sub", {net.constant({1, 4, net.graph[sides.id].shape[2]}, 9, true), sides}), 2.});
  return net("cat", {Tensors{boxes, net("sigmoid", {parts[1]})}, number(1)});
}

// A head with anchors, whose 3 x 7 channels are turned into rows.
inline Tensor anchored_detector(Sketch& net) {
  const Tensor head = net.to_fp32(net.convolve(net.layer(net.input, 16, {6, 2, 2}), 21, {}));
  const Shape size = net.graph[head.id].shape;
  const Tensor cells =
      net("permute", {net("view", {head, Shape{size[0], 3, 7, size[2], size[3]}}), Shape{0, 1, 3, 4, 2}});
  Tensors parts = std::get<Tensors>(net.call("split", {net("sigmoid", {cells}), Shape{2, 2, 3}, number(4)}));
  parts[0] = net("add", {net("mul", {parts[0], 2.}), net.constant({1, 3, size[2], size[3], 2}, 9, true)});
  parts[1] = net("pow", {net("mul", {parts[1], 2.}), 2.});
  return net("view", {net("cat", {parts, number(4)}), Shape{size[0], -1, 7}});
}

}  // namespace gsttorch::test
