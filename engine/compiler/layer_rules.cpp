// Operators that combine neighbouring values.
#include <array>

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

// If it rounds up, the last window may hang over the padding, but must not start in it.
Shape output_shape(const Shape& input, std::int64_t channels, const Window& window, bool rounds_up = false) {
  const auto along = [&](std::int64_t size, const WindowAxis& axis) {
    const std::int64_t room = size + axis.padding + axis.padding - axis.extent() + (rounds_up ? axis.stride - 1 : 0);
    require(axis.stride > 0 && room >= 0);
    const std::int64_t last = room / axis.stride;
    return rounds_up && last * axis.stride >= size + axis.padding ? last : last + 1;
  };
  require(input.size() == 4);
  return {input[0], channels, along(input[2], window.y), along(input[3], window.x)};
}

// A layer with the call's weight and bias, and no window yet.
Convolution layer_in(const Call& call, std::int64_t groups) {
  return {call.weights(1), call.has(2) ? call.weights(2) : nullptr, {}, static_cast<int>(groups)};
}

std::array<int, 2> filter_size(const Convolution& layer) {
  const Shape& weight = layer.weight->shape;
  require(weight.size() == 4);
  return {static_cast<int>(weight[2]), static_cast<int>(weight[3])};
}

// A GPU's convolutions take only fp16. A 1x1 layer with a handful of weights, as in a narrow gate, is in fp32.
Tensor through_layer(const Call& call, Id input, const Convolution& layer, const Shape& shape) {
  constexpr std::size_t kFewWeights = 64;
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.padding == 0;
  };
  if (!call.node(input).is_fp32 || layer.groups != 1 || layer.weight->values.size() > kFewWeights ||
      !is_pointwise(layer.window.y) || !is_pointwise(layer.window.x))
    return call.add_computed(layer, {input}, shape);
  const Tensor sums = mixed_channels(call, input, *layer.weight);
  if (!layer.bias) return sums;
  require(std::ssize(layer.bias->values) == shape[1]);
  return combined(call, Arithmetic::add, sums.id, call.add_constant({{shape[1], 1, 1}, layer.bias->values}).id);
}

// A layer whose windows are large and do not overlap, as a vision transformer's first, is a linear layer on patches.
bool cuts_patches(const Convolution& layer) {
  const auto cuts = [](const WindowAxis& axis) {
    return axis.stride > 2 && axis.size == axis.stride && axis.padding == 0 && axis.dilation == 1;
  };
  return layer.groups == 1 && cuts(layer.window.y) && cuts(layer.window.x);
}

Tensor on_patches(const Call& call, const Convolution& layer, const Shape& shape) {
  const auto& [y, x] = layer.window;
  const std::int64_t channels = call.shape()[1];
  const std::int64_t taps = layer.window.taps();
  PlainTensor weight{{shape[1], taps * channels}, layer.weight->values};
  for (std::int64_t i = 0; i < std::ssize(weight.values); ++i)
    weight.values[(i / taps / channels * taps + i % taps) * channels + i / taps % channels] = layer.weight->values[i];

  const Tensor covered = sliced(call, sliced(call, call.tensor(), {2}, shape[2] * y.size).id, {3}, shape[3] * x.size);
  const Tensor rows = reshaped(call, permuted(call, covered.id, {0, 2, 3, 1}).id,
                               {shape[0], shape[2], y.size, shape[3], x.size * channels});
  const Tensor patches =
      reshaped(call, permuted(call, rows.id, {0, 1, 3, 2, 4}).id, {shape[0], shape[2], shape[3], taps * channels});
  const Convolution linear{
      .weight = std::make_shared<const PlainTensor>(std::move(weight)), .bias = layer.bias, .is_linear = true};
  return permuted(call, call.add_computed(linear, {patches.id}, {shape[0], shape[2], shape[3], shape[1]}).id,
                  {0, 3, 1, 2});
}

Argument convolve(const Call& call, std::int64_t groups) {
  Convolution layer = layer_in(call, groups);
  const Shape& weight = layer.weight->shape;
  const bool names_padding = call.is<std::string>(4);
  layer.window = window_of(filter_size(layer), pair_in(call, 3), names_padding ? std::array{0, 0} : pair_in(call, 4),
                           pair_in(call, 5));
  auto& [y, x] = layer.window;
  const Shape from = call.shape();
  require(from.size() == 4 && from[1] == weight[1] * groups);
  const bool keeps_size = names_padding && call.get<std::string>(4) == "same";
  const Shape shape =
      keeps_size ? Shape{from[0], weight[0], from[2], from[3]} : output_shape(from, weight[0], layer.window);
  if (keeps_size) {
    y.padding = (y.extent() - 1) / 2;
    x.padding = (x.extent() - 1) / 2;
  }

  if (cuts_patches(layer)) return on_patches(call, layer, shape);

  // In fp32 a weighted sum of the channels is a head's arithmetic, such as the mean of a distribution.
  const bool is_weighted_sum =
      weight == Shape{1, weight[1], 1, 1} && y.stride == 1 && x.stride == 1 && y.padding == 0 && x.padding == 0;
  const bool follows_softmax = call.node(call.tensor()).as<Reduce>() != nullptr;
  if (is_weighted_sum && (call.node(call.tensor()).is_fp32 || follows_softmax)) {
    const Tensor sum = call.add_computed(Reduce{1, false, layer.weight}, {call.tensor()}, shape);
    if (!layer.bias) return sum;
    return call.add_computed(FusedElementwise{{{Arithmetic::add, -1, layer.bias->values.at(0)}}}, {sum.id}, shape);
  }

  // A depthwise layer with several filters for each channel is a plain one on repeated channels.
  Id input = call.tensor();
  if (groups > 1 && weight[1] == 1 && weight[0] > groups) {
    input = gathered(call, input, 1, weight[0], [&](std::int64_t i) { return i / (weight[0] / groups); }).id;
    layer.groups = static_cast<int>(weight[0]);
  }
  return through_layer(call, input, layer, shape);
}

// Along one axis of a transposed convolution, the outputs whose index leaves one remainder when divided by the stride.
// They are an ordinary convolution with some of the taps, in reverse order.
struct Phase {
  Phase(const WindowAxis& whole, int remainder) : stride(whole.stride) {
    const int first = (remainder + whole.padding) % stride;
    axis.size = (whole.size - first + stride - 1) / stride;
    axis.padding = axis.size - 1 - (remainder + whole.padding) / stride;
    last = first + (axis.size - 1) * stride;
  }

  int original_tap(int tap) const { return last - tap * stride; }

  WindowAxis axis;
  int stride;
  int last = 0;
};

// `whole` has the weights of a transposed convolution: [inputs, outputs / groups, height, width].
Convolution layer_of_phase(const Convolution& whole, const Phase& y, const Phase& x) {
  const Shape& from = whole.weight->shape;
  const std::int64_t inputs = from[0] / whole.groups;
  PlainTensor weight{{from[1] * whole.groups, inputs, y.axis.size, x.axis.size}};
  const Window window{y.axis, x.axis};
  weight.values.reserve(from[0] * from[1] * window.taps());
  for (std::int64_t output = 0; output < weight.shape[0]; ++output) {
    for (std::int64_t input = 0; input < inputs; ++input) {
      const std::int64_t filter = (output / from[1] * inputs + input) * from[1] + output % from[1];
      for (int tap = 0; tap < window.taps(); ++tap) {
        const std::int64_t row = filter * from[2] + y.original_tap(tap / x.axis.size);
        weight.values.push_back(whole.weight->values[row * from[3] + x.original_tap(tap % x.axis.size)]);
      }
    }
  }
  return {std::make_shared<const PlainTensor>(std::move(weight)), whole.bias, window, whole.groups};
}

// The results of the phases are interleaved, which costs no copy.
Argument convolve_transposed(const Call& call, std::array<int, 2> dilation, std::array<int, 2> output_padding,
                             std::int64_t groups) {
  constexpr int kMaxStride = 4;  // The number of phases is its square.
  const Convolution whole = layer_in(call, groups);
  const Window window = window_of(filter_size(whole), pair_in(call, 3), pair_in(call, 4), dilation);
  const Shape from = call.shape();
  require(from.size() == 4 && from[1] == whole.weight->shape[0] && groups > 0);
  const auto length = [&](int i, const WindowAxis& axis) {
    require(axis.dilation == 1 && axis.stride > 0 && axis.stride <= std::min(axis.size, kMaxStride));
    return (from[2 + i] - 1) * axis.stride - axis.padding - axis.padding + axis.size + output_padding.at(i);
  };
  const std::int64_t height = length(0, window.y);
  const std::int64_t width = length(1, window.x);
  const Shape part{from[0], whole.weight->shape[1] * groups, (height + window.y.stride - 1) / window.y.stride,
                   (width + window.x.stride - 1) / window.x.stride};
  std::vector<Tensor> rows(window.y.stride);
  for (int y = 0; y < window.y.stride; ++y) {
    std::vector<Tensor> columns(window.x.stride);
    for (int x = 0; x < window.x.stride; ++x) {
      const Tensor phase =
          call.add_computed(layer_of_phase(whole, {window.y, y}, {window.x, x}), {call.tensor()}, part);
      columns[x] = reshaped(call, phase.id, {part[0], part[1], part[2], 1, part[3], 1});
    }
    rows[y] = joined(call, columns, 5);
  }
  const Tensor all = reshaped(call, joined(call, rows, 3).id,
                              {part[0], part[1], part[2] * window.y.stride, part[3] * window.x.stride});
  return sliced(call, sliced(call, all.id, {2}, height).id, {3}, width);
}

Argument convolution(const Call& call) {
  const bool is_transposed = call.integer(6) != 0;
  return is_transposed ? convolve_transposed(call, pair_in(call, 5), pair_in(call, 7), call.integer(8))
                       : convolve(call, call.integer(8));
}

Argument conv2d(const Call& call) {
  return convolve(call, call.integer(6));
}

Argument conv_transpose2d(const Call& call) {
  return convolve_transposed(call, pair_in(call, 7), pair_in(call, 5), call.integer(6));
}

// The product with a constant vector, or with a matrix of one row or column.
Tensor weighted_sum(const Call& call) {
  const Weights weights = call.weights(1);
  Shape shape = call.shape();
  require(std::ssize(weights->values) == shape.back());
  shape.back() = 1;
  const Tensor sum =
      call.add_computed(Reduce{static_cast<int>(shape.size()) - 1, false, weights}, {call.tensor()}, shape);
  shape.pop_back();
  return weights->shape.size() == 1 ? reshaped(call, sum.id, shape) : sum;
}

Argument matmul(const Call& call) {
  const Shape right = call.node(call.tensor(1)).shape;
  return right.size() == 1 || (right.size() == 2 && right[1] == 1) ? weighted_sum(call) : matrix_product(call);
}

Argument linear(const Call& call) {
  Convolution layer = layer_in(call, 1);
  const Shape& weight = layer.weight->shape;
  Shape shape = call.shape();
  if (!layer.bias && (weight.size() == 1 || weight[0] == 1)) return weighted_sum(call);
  require(weight.size() == 2 && shape.back() == weight[1]);
  require(!layer.bias || std::ssize(layer.bias->values) == weight[0]);
  shape.back() = weight[0];
  if (call.node(call.tensor()).is_fp32) {
    const Tensor pixels = reshaped(call, call.tensor(), {-1, weight[1], 1, 1});
    return reshaped(call, through_layer(call, pixels.id, layer, {call.node(pixels.id).shape[0], weight[0], 1, 1}).id,
                    shape);
  }
  layer.is_linear = true;
  return call.add_computed(layer, {call.tensor()}, shape);
}

// Its results are of a layer's size, so fp16 holds them.
Argument layer_norm(const Call& call) {
  const Shape shape = call.shape();
  require(call.get<Shape>(1) == Shape{shape.back()});
  const auto parameter = [&](std::size_t index, float unless_given) {
    const Weights values =
        call.has(index)
            ? call.weights(index)
            : std::make_shared<const PlainTensor>(PlainTensor{{shape.back()}, std::vector(shape.back(), unless_given)});
    require(std::ssize(values->values) == shape.back());
    return values;
  };
  return call.add({LayerNorm{parameter(2, 1), parameter(3, 0), call.number(4)},
                   {call.tensor()},
                   shape,
                   Type::f16,
                   call.node(call.tensor()).is_fp32});
}

Window pool_window(const Call& call, std::array<int, 2> dilation) {
  const std::array size = pair_in(call, 1);
  return window_of(size, call.get<Shape>(2).empty() ? size : pair_in(call, 2), pair_in(call, 3), dilation);
}

Tensor pooled(const Call& call, Id input, const Pool& pool, bool rounds_up) {
  const Shape from = call.node(input).shape;
  require(from.size() == 4);
  return call.add_computed(pool, {input}, output_shape(from, from[1], pool.window, rounds_up));
}

// The maximum of a large window takes far fewer comparisons along one axis and then the other.
Argument max_pool(const Call& call) {
  constexpr int kLargeWindow = 6 * 6;
  const Window window = pool_window(call, pair_in(call, 4));
  const bool rounds_up = call.integer(5) != 0;
  if (window.taps() < kLargeWindow) return pooled(call, call.tensor(), {window}, rounds_up);
  return pooled(call, pooled(call, call.tensor(), {{window.y, {}}}, rounds_up).id, {{{}, window.x}}, rounds_up);
}

// A GPU's pools take only fp16, and its resampling takes fp32 too.
Tensor averaged(const Call& call, const Window& window, bool rounds_up) {
  if (!call.node(call.tensor()).is_fp32) return pooled(call, call.tensor(), {window, true}, rounds_up);
  const Shape to = output_shape(call.shape(), 1, window, rounds_up);
  return window_means(call, window_means(call, call.tensor(), 2, to[2], window.y).id, 3, to[3], window.x);
}

// A Pool divides by the whole window. Where PyTorch divides by less, a factor for each position makes up for that.
Argument average_pool(const Call& call) {
  const Window window = pool_window(call, {1, 1});
  const Tensor means = averaged(call, window, call.integer(4) != 0);
  const Shape from = call.shape();
  const Shape to = call.node(means.id).shape;
  const auto counted = [&](const WindowAxis& axis, std::int64_t position, std::int64_t size) {
    const std::int64_t margin = call.integer(5) != 0 ? axis.padding : 0;
    const std::int64_t start = position * axis.stride - axis.padding;
    return std::min(start + axis.size, size + margin) - std::max(start, -margin);
  };
  PlainTensor factors{{to[2], to[3]}, std::vector<float>(to[2] * to[3])};
  for (std::int64_t i = 0; i < std::ssize(factors.values); ++i) {
    const std::int64_t divisor =
        call.has(6) ? call.integer(6) : counted(window.y, i / to[3], from[2]) * counted(window.x, i % to[3], from[3]);
    factors.values[i] = static_cast<float>(window.taps()) / static_cast<float>(divisor);
  }
  if (std::ranges::all_of(factors.values, [](float factor) { return factor == 1; })) return means;
  return combined(call, Arithmetic::multiply, means.id, call.add_constant(std::move(factors)).id);
}

Tensor softmax_of(const Call& call) {
  return call.add_computed(Reduce{call.dimension(1), true}, {call.tensor()}, call.shape());
}

Argument softmax(const Call& call) {
  const Tensor result = softmax_of(call);
  // A data type, which does not matter to attention.
  require(!call.has(2) || is_softmax_of_scores(call.graph(), call.node(result.id)));
  return result;
}

// It gives zeros for a row that is wholly masked, and of our kernels only attention does so.
Argument safe_softmax(const Call& call) {
  const Tensor result = softmax_of(call);
  require(is_softmax_of_scores(call.graph(), call.node(result.id)));
  return result;
}

Argument inner_softmax(const Call& call) {
  require(call.integer(2) == 0);  // From fp16 to fp32.
  return softmax_of(call);
}

}  // namespace

Rules layer_rules() {
  return {
      {"aten::_convolution", convolution},
      {"aten::_convolution_mode", conv2d},
      {"aten::_safe_softmax", safe_softmax},
      {"aten::_softmax", inner_softmax},
      {"aten::avg_pool2d", average_pool},
      {"aten::conv2d", conv2d},
      {"aten::conv_transpose2d", conv_transpose2d},
      {"aten::convolution", convolution},
      {"aten::layer_norm", layer_norm},
      {"aten::linear", linear},
      {"aten::matmul", matmul},
      {"aten::max_pool2d", max_pool},
      {"aten::softmax", softmax},
  };
}

}  // namespace gsttorch::plan
