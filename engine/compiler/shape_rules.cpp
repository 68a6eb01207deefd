// Operators that give a view of a tensor, or copy its values to other places.
#include <numeric>

#include "engine/compiler/call.hpp"
#include "engine/compiler/view.hpp"

namespace gsttorch::plan {
namespace {

Argument same(const Call& call) {
  return Tensor{call.tensor()};
}

Argument dropout(const Call& call) {
  require(call.integer(2) == 0);  // Training.
  return same(call);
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

// Without a dimension or a list of them, it drops every dimension of size 1.
Argument squeeze(const Call& call) {
  const Shape from = call.shape();
  std::vector<bool> is_named(from.size(), !call.has(1));
  if (call.is<Shape>(1)) {
    for (const std::int64_t each : call.get<Shape>(1)) is_named[Call::dimension_in(from.size(), each)] = true;
  } else if (call.has(1)) {
    is_named[call.dimension(1)] = true;
  }
  Shape shape;
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (from[i] != 1 || !is_named[i]) shape.push_back(from[i]);
  }
  return reshaped(call, call.tensor(), shape);
}

Argument unflatten(const Call& call) {
  Shape shape = call.shape();
  const auto& sizes = call.get<Shape>(2);
  shape.insert(shape.erase(shape.begin() + call.dimension(1)), sizes.begin(), sizes.end());
  return reshaped(call, call.tensor(), shape);
}

Tensor expanded(const Call& call, Shape shape) {
  const Shape from = call.shape();
  require(shape.size() >= from.size());
  for (std::size_t i = 0; i < from.size(); ++i) {
    std::int64_t& size = shape[shape.size() - from.size() + i];
    if (size == -1) size = from[i];
    require(size == from[i] || from[i] == 1);
  }
  return shape == from ? Tensor{call.tensor()} : call.add_like(call.tensor(), Expand{}, shape);
}

Argument expand(const Call& call) {
  return expanded(call, call.get<Shape>(1));
}

Argument expand_as(const Call& call) {
  return expanded(call, call.node(call.tensor(1)).shape);
}

Argument flatten(const Call& call) {
  Shape shape = call.shape();
  require(call.dimension(1) <= call.dimension(2));
  *shape.erase(shape.begin() + call.dimension(1), shape.begin() + call.dimension(2)) = -1;
  return reshaped(call, call.tensor(), shape);
}

Argument permute(const Call& call) {
  std::vector<int> order;
  for (const std::int64_t each : call.get<Shape>(1)) order.push_back(Call::dimension_in(call.shape().size(), each));
  return permuted(call, call.tensor(), order);
}

Argument transpose(const Call& call) {
  std::vector<int> order(call.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[call.dimension(1)], order[call.dimension(2)]);
  return permuted(call, call.tensor(), order);
}

Argument narrow(const Call& call) {
  const int dimension = call.dimension(1);
  const Slice slice{dimension, Call::dimension_in(call.shape()[dimension], call.integer(2))};
  return sliced(call, call.tensor(), slice, call.integer(3));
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
  return sliced(call, call.tensor(), {call.dimension(1), start, step}, (bound(3, size) - start + step - 1) / step);
}

Tensor selected(const Call& call, std::int64_t index) {
  Shape shape = call.shape();
  const int dimension = call.dimension(1);
  const Tensor one = sliced(call, call.tensor(), {dimension, Call::dimension_in(shape[dimension], index)}, 1);
  shape.erase(shape.begin() + dimension);
  return reshaped(call, one.id, shape);
}

Argument select(const Call& call) {
  return selected(call, call.integer(2));
}

Argument unbind(const Call& call) {
  std::vector<Tensor> parts(call.shape()[call.dimension(1)]);
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = selected(call, i);
  return parts;
}

Argument pieces(const Call& call, const Shape& lengths) {
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t length : lengths) {
    parts.push_back(sliced(call, call.tensor(), {call.dimension(2), start}, length));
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

Argument concat(const Call& call) {
  return joined(call, call.get<std::vector<Tensor>>(0), call.integer(1));
}

Argument stack(const Call& call) {
  std::vector<Tensor> parts = call.get<std::vector<Tensor>>(0);
  for (Tensor& part : parts) part = with_dimension(call, part.id, call.integer(1));
  return joined(call, parts, call.integer(1));
}

// Divides the dimensions up, reorders them, and merges them again.
Tensor rearranged(const Call& call, const Shape& apart, const std::vector<int>& order, const Shape& merged) {
  return reshaped(call, permuted(call, reshaped(call, call.tensor(), apart).id, order).id, merged);
}

Argument channel_shuffle(const Call& call) {
  const Shape from = call.shape();
  const std::int64_t groups = call.integer(1);
  require(from.size() == 4 && groups > 0);
  return rearranged(call, {from[0], groups, from[1] / groups, from[2], from[3]}, {0, 2, 1, 3, 4}, from);
}

Argument pixel_shuffle(const Call& call) {
  const Shape from = call.shape();
  const std::int64_t side = call.integer(1);
  require(from.size() == 4 && side > 0);
  return rearranged(call, {from[0], -1, side, side, from[2], from[3]}, {0, 1, 4, 2, 5, 3},
                    {from[0], -1, from[2] * side, from[3] * side});
}

Argument pixel_unshuffle(const Call& call) {
  const Shape from = call.shape();
  const std::int64_t side = call.integer(1);
  require(from.size() == 4 && side > 0);
  return rearranged(call, {from[0], from[1], from[2] / side, side, from[3] / side, side}, {0, 1, 3, 5, 2, 4},
                    {from[0], -1, from[2] / side, from[3] / side});
}

}  // namespace

Tensor reshaped(const Call& call, Id input, Shape shape) {
  const std::int64_t count = count_of(call.node(input).shape);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end() && count_of(shape) < 0)
    *open = count / -count_of(shape);
  require(count_of(shape) == count);
  return call.add_like(input, Reshape{}, shape);
}

Tensor permuted(const Call& call, Id input, const std::vector<int>& order) {
  const Shape from = call.node(input).shape;
  require(order.size() == from.size());
  Shape shape;
  for (const int dimension : order) shape.push_back(from[dimension]);
  return call.add_like(input, Permute{order}, shape);
}

Tensor sliced(const Call& call, Id input, const Slice& slice, std::int64_t length) {
  Shape shape = call.node(input).shape;
  require(slice.start >= 0 && slice.start + (length - 1) * slice.step < shape[slice.dimension]);
  if (length == shape[slice.dimension]) return {input};
  shape[slice.dimension] = length;
  return call.add_like(input, slice, shape);
}

Tensor joined(const Call& call, const std::vector<Tensor>& parts, std::int64_t dimension) {
  require(!parts.empty());
  Node whole{.shape = call.node(parts[0].id).shape};
  const int along = Call::dimension_in(whole.shape.size(), dimension);
  whole.operation = Concat{along};
  whole.shape[along] = 0;
  for (const auto [id] : parts) {
    Node part = call.node(id);
    require(part.shape.size() == whole.shape.size());
    part.shape[along] = whole.shape[along] += part.shape[along];
    require(part.shape == whole.shape);
    whole.inputs.push_back(id);
    whole.type = std::max(whole.type, part.type);
    whole.is_fp32 = whole.is_fp32 || part.is_fp32;
  }
  return call.add(whole);
}

Rules shape_rules() {
  return {
      {"aten::alias", same},
      {"aten::cat", concat},
      {"aten::channel_shuffle", channel_shuffle},
      {"aten::chunk", chunk},
      {"aten::clone", same},
      {"aten::concat", concat},
      {"aten::contiguous", same},
      {"aten::detach", same},
      {"aten::dropout", dropout},
      {"aten::expand", expand},
      {"aten::expand_as", expand_as},
      {"aten::flatten", flatten},
      {"aten::narrow", narrow},
      {"aten::permute", permute},
      {"aten::pixel_shuffle", pixel_shuffle},
      {"aten::pixel_unshuffle", pixel_unshuffle},
      {"aten::reshape", reshape},
      {"aten::select", select},
      {"aten::slice", slice},
      {"aten::split", split},
      {"aten::split_with_sizes", split},
      {"aten::squeeze", squeeze},
      {"aten::stack", stack},
      {"aten::transpose", transpose},
      {"aten::unbind", unbind},
      {"aten::unflatten", unflatten},
      {"aten::unsqueeze", unsqueeze},
      {"aten::view", reshape},
  };
}

}  // namespace gsttorch::plan
