// Parts of transformers, in the operators that their Python uses.
#pragma once

#include "tests/engine/compiler/sketch.hpp"

namespace gsttorch::test {

// From [pictures, channels, height, width] to [pictures, pixels, channels].
inline Tensor tokens_of(Sketch& net, Tensor maps) {
  return net("transpose", {net("flatten", {maps, number(2), number(3)}), number(1), number(2)});
}

// A projection to [pictures, heads, tokens, channels].
inline Tensor heads_of(Sketch& net, Tensor tokens, int heads, int channels) {
  const Tensor apart = net("unflatten", {net.linear(tokens, heads * channels), number(2), Shape{heads, channels}});
  return net("transpose", {apart, number(1), number(2)});
}

// Each pixel samples three points of the picture's features, and two of those at half the size. Some lie outside.
inline Tensor deformable_layer(Sketch& net, bool aligns_corners) {
  constexpr int kHeads = 2;
  constexpr int kChannels = 16;
  const Tensors levels{net.layer(net.input, 24, {}), net.layer(net.input, 24, {3, 2})};
  const Tensor queries = tokens_of(net, levels[0]);
  const Tensor memory = net("cat", {Tensors{queries, tokens_of(net, levels[1])}, number(1)});
  const auto merged = [&](Tensor heads) { return net("flatten", {heads, number(0), number(1)}); };
  const Tensor values = merged(net("transpose", {heads_of(net, memory, kHeads, kChannels), number(2), number(3)}));
  const Tensor points = net("unflatten", {merged(heads_of(net, queries, kHeads, 10)), number(2), Shape{5, 2}});
  const Tensors grids = std::get<Tensors>(net.call("split", {points, Shape{3, 2}, number(2)}));
  Tensors samples;
  samples.reserve(levels.size());
  std::int64_t start = 0;
  for (const Tensor level : levels) {
    const Shape shape = net.graph[level.id].shape;
    const Tensor own = net("narrow", {values, number(2), number(start), number(shape[2] * shape[3])});
    samples.push_back(
        net("grid_sampler", {net("unflatten", {own, number(2), Shape{shape[2], shape[3]}}), grids[samples.size()],
                             number(0), number(0), number(aligns_corners ? 1 : 0)}));
    start += shape[2] * shape[3];
  }
  const Tensor weights =
      net("unsqueeze", {merged(net("softmax", {heads_of(net, queries, kHeads, 5), number(3)})), number(1)});
  const Tensor sums = net("sum", {net("mul", {net("cat", {samples, number(3)}), weights}), Shape{-1}, number(0)});
  const Tensor joined = net("view", {sums, Shape{net.graph[queries.id].shape[0], kHeads * kChannels, -1}});
  return net.linear(net("transpose", {joined, number(1), number(2)}), 8);
}

}  // namespace gsttorch::test
