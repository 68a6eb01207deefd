// Operators that give a view of a tensor, or copy its values to other places.
#include <cmath>
#include <numeric>

#include "engine/compiler/call.hpp"
#include "engine/compiler/view.hpp"

namespace gsttorch::plan {
namespace {

Argument same(const Call& call) {
  return Tensor{call.tensor()};
}

Tensor reshaped(const Call& call, Id input, Shape shape) {
  const std::int64_t count = count_of(call.node(input).shape);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end() && count_of(shape) < 0)
    *open = count / -count_of(shape);
  require(count_of(shape) == count);
  return call.add_like(input, Reshape{}, shape);
}

Tensor with_dimension(const Call& call, Id input, std::int64_t dimension) {
  Shape shape = call.node(input).shape;
  shape.insert(shape.begin() + Call::dimension_in(shape.size() + 1, dimension), 1);
  return reshaped(call, input, shape);
}

Argument reshape(const Call& call) {
  return reshaped(call, call.tensor(), call.get<Shape>(1));
}

Argument unsqueeze(const Call& call) {
  return with_dimension(call, call.tensor(), call.integer(1));
}

Argument squeeze(const Call& call) {
  Shape shape = call.shape();
  if (shape[call.dimension(1)] == 1) shape.erase(shape.begin() + call.dimension(1));
  return reshaped(call, call.tensor(), shape);
}

Argument flatten(const Call& call) {
  Shape shape = call.shape();
  require(call.dimension(1) <= call.dimension(2));
  *shape.erase(shape.begin() + call.dimension(1), shape.begin() + call.dimension(2)) = -1;
  return reshaped(call, call.tensor(), shape);
}

Tensor permuted(const Call& call, const std::vector<int>& order) {
  const Shape from = call.shape();
  require(order.size() == from.size());
  Shape shape;
  for (const int dimension : order) shape.push_back(from[dimension]);
  return call.add_like(call.tensor(), Permute{order}, shape);
}

Argument permute(const Call& call) {
  std::vector<int> order;
  for (const std::int64_t each : call.get<Shape>(1)) order.push_back(Call::dimension_in(call.shape().size(), each));
  return permuted(call, order);
}

Argument transpose(const Call& call) {
  std::vector<int> order(call.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[call.dimension(1)], order[call.dimension(2)]);
  return permuted(call, order);
}

Tensor sliced(const Call& call, const Slice& slice, std::int64_t length) {
  Shape shape = call.shape();
  require(slice.start >= 0 && slice.start + (length - 1) * slice.step < shape[slice.dimension]);
  if (length == shape[slice.dimension]) return {call.tensor()};
  shape[slice.dimension] = length;
  return call.add_like(call.tensor(), slice, shape);
}

Argument slice(const Call& call) {
  const std::int64_t size = call.shape()[call.dimension(1)];
  const auto bound = [&](std::size_t index, std::int64_t unless_given) {
    const std::int64_t given = call.has(index) ? call.integer(index) : unless_given;
    return std::clamp<std::int64_t>(given < 0 ? given + size : given, 0, size);
  };
  const std::int64_t start = bound(2, 0);
  const std::int64_t step = call.integer(4);
  require(step > 0 && step <= size);
  return sliced(call, {call.dimension(1), start, step}, (bound(3, size) - start + step - 1) / step);
}

Argument select(const Call& call) {
  Shape shape = call.shape();
  const int dimension = call.dimension(1);
  const Tensor one = sliced(call, {dimension, Call::dimension_in(shape[dimension], call.integer(2))}, 1);
  shape.erase(shape.begin() + dimension);
  require(!shape.empty());
  return reshaped(call, one.id, shape);
}

Argument pieces(const Call& call, const Shape& lengths) {
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t length : lengths) {
    parts.push_back(sliced(call, {call.dimension(2), start}, length));
    start += length;
  }
  require(start == call.shape()[call.dimension(2)]);
  return parts;
}

Argument pieces_of(const Call& call, std::int64_t length) {
  require(length > 0);
  Shape lengths;
  for (auto left = call.shape()[call.dimension(2)]; left > 0; left -= length) lengths.push_back(std::min(left, length));
  return pieces(call, lengths);
}

Argument split(const Call& call) {
  return call.is<Shape>(1) ? pieces(call, call.get<Shape>(1)) : pieces_of(call, call.integer(1));
}

Argument chunk(const Call& call) {
  require(call.integer(1) > 0);
  return pieces_of(call, (call.shape()[call.dimension(2)] + call.integer(1) - 1) / call.integer(1));
}

Tensor joined(const Call& call, const std::vector<Tensor>& parts) {
  require(!parts.empty());
  Node whole{.shape = call.node(parts[0].id).shape};
  const int dimension = Call::dimension_in(whole.shape.size(), call.integer(1));
  whole.operation = Concat{dimension};
  whole.shape[dimension] = 0;
  for (const auto [id] : parts) {
    Node part = call.node(id);
    require(part.shape.size() == whole.shape.size());
    part.shape[dimension] = whole.shape[dimension] += part.shape[dimension];
    require(part.shape == whole.shape);
    whole.inputs.push_back(id);
    whole.type = std::max(whole.type, part.type);
    whole.is_fp32 = whole.is_fp32 || part.is_fp32;
  }
  return call.add(whole);
}

Argument concat(const Call& call) {
  return joined(call, call.get<std::vector<Tensor>>(0));
}

Argument stack(const Call& call) {
  std::vector<Tensor> parts = call.get<std::vector<Tensor>>(0);
  for (Tensor& part : parts) part = with_dimension(call, part.id, call.integer(1));
  return joined(call, parts);
}

// Upsampling by whole factors is a copy in which each pixel is broadcast over two new dimensions.
Argument upsample_nearest(const Call& call) {
  const Shape from = call.shape();
  require(from.size() == 4);
  const auto factor = [&](int axis) {
    const std::int64_t size = from[2 + axis];
    double wanted = 0;
    if (call.has(1)) {
      require(call.get<Shape>(1).size() == 2);
      wanted = static_cast<double>(call.get<Shape>(1)[axis]) / static_cast<double>(size);
      require(!call.has(2 + axis) || call.number(2 + axis) == wanted);
    } else {
      require(call.get<std::vector<double>>(2).size() == 2);
      wanted = call.get<std::vector<double>>(2)[axis];
    }
    require(wanted == std::floor(wanted));
    return static_cast<std::int64_t>(wanted);
  };
  const Shape spread{from[0], from[1], from[2], factor(0), from[3], factor(1)};
  const Tensor apart = reshaped(call, call.tensor(), {from[0], from[1], from[2], 1, from[3], 1});
  const Tensor copy = call.add_like(call.add_like(apart.id, Expand{}, spread).id, FusedElementwise{}, spread);
  return reshaped(call, copy.id, {from[0], from[1], from[2] * factor(0), from[3] * factor(1)});
}

}  // namespace

Rules shape_rules() {
  return {
      {"aten::cat", concat},
      {"aten::chunk", chunk},
      {"aten::clone", same},
      {"aten::concat", concat},
      {"aten::contiguous", same},
      {"aten::detach", same},
      {"aten::flatten", flatten},
      {"aten::permute", permute},
      {"aten::reshape", reshape},
      {"aten::select", select},
      {"aten::slice", slice},
      {"aten::split", split},
      {"aten::split_with_sizes", split},
      {"aten::squeeze", squeeze},
      {"aten::stack", stack},
      {"aten::transpose", transpose},
      {"aten::unsqueeze", unsqueeze},
      {"aten::upsample_nearest2d", upsample_nearest},
      {"aten::view", reshape},
  };
}

}  // namespace gsttorch::plan
