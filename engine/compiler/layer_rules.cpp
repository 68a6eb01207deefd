// Operators that combine neighbouring values.
#include "engine/compiler/call.hpp"

namespace gsttorch::plan {
namespace {

std::array<int, 2> pair_in(const Call& call, std::size_t index) {
  const auto& values = call.get<Shape>(index);
  require(values.size() == 1 || values.size() == 2);
  return {static_cast<int>(values.front()), static_cast<int>(values.back())};
}

Window window_of(std::array<int, 2> size, std::array<int, 2> stride, std::array<int, 2> padding,
                 std::array<int, 2> dilation) {
  return {{size[0], stride[0], padding[0], dilation[0]}, {size[1], stride[1], padding[1], dilation[1]}};
}

Shape output_shape(const Shape& input, std::int64_t channels, const Window& window) {
  const auto along = [](std::int64_t size, const WindowAxis& axis) {
    require(axis.stride > 0 && size + axis.padding + axis.padding >= axis.extent());
    return (size + axis.padding + axis.padding - axis.extent()) / axis.stride + 1;
  };
  require(input.size() == 4);
  return {input[0], channels, along(input[2], window.y), along(input[3], window.x)};
}

Weights weights_in(const Call& call, std::size_t index) {
  const Node node = call.node(call.tensor(index));
  require(node.as<Constant>() != nullptr);
  return node.as<Constant>()->values;
}

Argument convolve(const Call& call, std::int64_t groups) {
  Convolution layer{weights_in(call, 1), call.has(2) ? weights_in(call, 2) : nullptr, {}, static_cast<int>(groups)};
  const Shape& weight = layer.weight->shape;
  require(weight.size() == 4);
  layer.window = window_of({static_cast<int>(weight[2]), static_cast<int>(weight[3])}, pair_in(call, 3),
                           pair_in(call, 4), pair_in(call, 5));
  const Shape shape = output_shape(call.shape(), weight[0], layer.window);
  require(call.shape()[1] == weight[1] * groups);
  const auto& [y, x] = layer.window;

  // In fp32 a weighted sum of the channels is a head's arithmetic, such as the mean of a distribution.
  const bool is_weighted_sum = weight == Shape{1, weight[1], 1, 1} && !layer.bias && y.stride == 1 && x.stride == 1 &&
                               y.padding == 0 && x.padding == 0;
  if (is_weighted_sum && call.node(call.tensor()).is_fp32)
    return call.add_computed(Reduce{1, false, layer.weight}, {call.tensor()}, shape);
  return call.add_computed(layer, {call.tensor()}, shape);
}

Argument convolution(const Call& call) {
  require(call.integer(6) == 0);  // Transposed.
  return convolve(call, call.integer(8));
}

Argument conv2d(const Call& call) {
  return convolve(call, call.integer(6));
}

Argument pool(const Call& call, std::array<int, 2> dilation, bool rounds_up, bool average) {
  const std::array size = pair_in(call, 1);
  const Window window =
      window_of(size, call.get<Shape>(2).empty() ? size : pair_in(call, 2), pair_in(call, 3), dilation);
  require(call.shape().size() == 4);
  require(!rounds_up || (window.y.stride == 1 && window.x.stride == 1));
  return call.add_computed(Pool{window, average}, {call.tensor()}, output_shape(call.shape(), call.shape()[1], window));
}

Argument max_pool(const Call& call) {
  return pool(call, pair_in(call, 4), call.integer(5) != 0, false);
}

Argument average_pool(const Call& call) {
  const bool counts_padding = call.integer(5) != 0 || pair_in(call, 3) == std::array{0, 0};
  require(counts_padding && !call.has(6));
  return pool(call, {1, 1}, call.integer(4) != 0, true);
}

Argument softmax(const Call& call) {
  require(!call.has(2));  // A data type.
  return call.add_computed(Reduce{call.dimension(1), true}, {call.tensor()}, call.shape());
}

}  // namespace

Rules layer_rules() {
  return {
      {"aten::_convolution", convolution}, {"aten::avg_pool2d", average_pool}, {"aten::conv2d", conv2d},
      {"aten::convolution", convolution},  {"aten::max_pool2d", max_pool},     {"aten::softmax", softmax},
  };
}

}  // namespace gsttorch::plan
