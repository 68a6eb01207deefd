// Attention, and the operators from which models build it. A Product or a GridSample has no kernel. It stands in the
// graph until a later rule finds that it is part of an attention, and then nothing reads it any more.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "engine/compiler/call.hpp"
#include "engine/compiler/view.hpp"

namespace gsttorch::plan {
namespace {

// A cast, or a reshape that only regroups a stack of matrices.
bool keeps_matrices(const Graph& graph, const Node& node) {
  if (const auto* fused = node.as<FusedElementwise>()) return fused->steps.empty();
  if (node.as<Reshape>() == nullptr) return false;
  const Shape& from = graph[node.inputs[0]].shape;
  return from.size() >= 2 && node.shape.size() >= 2 && std::equal(from.end() - 2, from.end(), node.shape.end() - 2);
}

const Node& matrices_in(const Graph& graph, Id id) {
  while (keeps_matrices(graph, graph[id])) id = graph[id].inputs[0];
  return graph[id];
}

// query @ key * scale + mask
struct Scores {
  Id query = 0;
  Id transposed_key = 0;
  Shape shape;  // The mask broadcasts to it.
  float scale = 1;
  std::optional<Id> mask;
};

std::optional<Scores> scores_in(const Graph& graph, Id id, int depth = 3) {
  const Node& node = matrices_in(graph, id);
  if (node.as<Product>() != nullptr) return Scores{node.inputs[0], node.inputs[1], node.shape};
  const auto* fused = node.as<FusedElementwise>();
  if (depth == 0 || fused == nullptr || fused->steps.size() != 1) return std::nullopt;
  const auto [what, operand, number] = fused->steps[0];
  for (std::size_t side = 0; side < node.inputs.size(); ++side) {
    std::optional<Scores> scores = scores_in(graph, node.inputs[side], depth - 1);
    if (!scores || scores->mask || graph[node.inputs[side]].shape != node.shape) continue;
    if (what == Arithmetic::add && operand >= 0) {
      scores->mask = node.inputs[1 - side];
      scores->shape = node.shape;
      return scores;
    }
    if (operand < 0 && (what == Arithmetic::multiply || what == Arithmetic::divide)) {
      scores->scale = apply(what, scores->scale, number);
      return scores;
    }
  }
  return std::nullopt;
}

std::optional<Scores> scores_before(const Graph& graph, const Node& softmax) {
  const auto* reduce = softmax.as<Reduce>();
  if (reduce == nullptr || !reduce->softmax || reduce->dimension + 1 != std::ssize(softmax.shape)) return std::nullopt;
  return scores_in(graph, softmax.inputs[0]);
}

std::vector<int> last_two_swapped(std::size_t rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 1], order[rank - 2]);
  return order;
}

Id transposed(const Call& call, Id matrices) {
  const std::size_t rank = call.node(matrices).shape.size();
  require(rank >= 2);
  return permuted(call, matrices, last_two_swapped(rank)).id;
}

bool is_all_zero(const Graph& graph, Id id) {
  while (graph[id].as<Expand>() != nullptr || graph[id].as<Reshape>() != nullptr) id = graph[id].inputs[0];
  const auto* constant = graph[id].as<Constant>();
  return constant != nullptr && std::ranges::all_of(constant->values->values, [](float value) { return value == 0; });
}

// The last dimensions of `scores` are the queries and the keys, and those before them count the matrices.
Tensor attended(const Call& call, std::vector<Id> inputs, Shape scores, std::optional<Id> mask, float scale) {
  require(scores.size() >= 2 && scores.size() <= 4 && scale > 0);
  scores.insert(scores.begin(), 4 - scores.size(), 1);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    inputs[i] =
        reshaped(call, inputs[i], {scores[0], scores[1], scores[i == 0 ? 2 : 3], call.node(inputs[i]).shape.back()}).id;
  require(call.node(inputs[0]).shape[3] == call.node(inputs[1]).shape[3]);
  Node node{Attention{scale}, inputs, {scores[0], scores[1], scores[2], call.node(inputs[2]).shape[3]}};
  node.is_fp32 = std::ranges::any_of(inputs, [&](Id input) { return call.node(input).is_fp32; });
  if (mask && !is_all_zero(call.graph(), *mask)) {
    const Shape shape = call.node(*mask).shape;
    require(shape.size() <= 4 && std::equal(shape.rbegin(), shape.rend(), scores.rbegin(),
                                            [](auto own, auto whole) { return own == 1 || own == whole; }));
    node.inputs.push_back(*mask);
  }
  return call.add(node);
}

Tensor attended(const Call& call, const Scores& scores, Id value) {
  return attended(call, {scores.query, transposed(call, scores.transposed_key), value}, scores.shape, scores.mask,
                  scores.scale);
}

Argument scaled_dot_product_attention(const Call& call) {
  require((!call.has(4) || call.number(4) == 0) && (!call.has(5) || call.integer(5) == 0));  // Dropout, and causal.
  Shape shape = call.shape();
  const Shape keys = call.node(call.tensor(1)).shape;
  require(shape.size() >= 2 && keys.size() == shape.size());
  const float scale = call.has(6) ? call.number(6) : 1 / std::sqrt(static_cast<float>(shape.back()));
  shape.back() = keys[keys.size() - 2];
  const Tensor result = attended(call, {call.tensor(0), call.tensor(1), call.tensor(2)}, shape,
                                 call.has(3) ? std::optional(call.tensor(3)) : std::nullopt, scale);
  shape.back() = -1;
  return reshaped(call, result.id, shape);
}

Argument grid_sampler(const Call& call) {
  const Shape maps = call.shape();
  const Shape grid = call.node(call.tensor(1)).shape;
  require(maps.size() == 4 && grid.size() == 4 && grid[0] == maps[0] && grid[3] == 2);
  require(call.integer(2) == 0 && call.integer(3) == 0);  // Bilinear, and padded with zeros.
  return call.add_computed(GridSample{call.integer(4) != 0}, {call.tensor(0), call.tensor(1)},
                           {maps[0], maps[1], grid[1], grid[2]});
}

// Models merge the pictures and the heads into one dimension, which would cost a copy. This gives the same values with
// the two apart, by repeating the views since the merge on what came before it.
std::optional<Id> unmerged(const Call& call, Id id) {
  const Node node = call.node(id);
  const auto* slice = node.as<Slice>();
  const auto* permute = node.as<Permute>();
  const bool is_reshape = node.as<Reshape>() != nullptr;
  if (!is_reshape && (slice == nullptr || slice->dimension == 0) && (permute == nullptr || permute->order[0] != 0))
    return std::nullopt;
  const auto split = [&](Id input, std::int64_t pictures) {
    Shape shape = node.shape;
    shape[0] /= pictures;
    shape.insert(shape.begin(), pictures);
    return reshaped(call, input, shape).id;
  };
  if (const std::int64_t first = call.node(node.inputs[0]).shape[0]; first != node.shape[0])
    return node.shape[0] % first == 0 ? std::optional(split(node.inputs[0], first)) : std::nullopt;
  const std::optional<Id> before = unmerged(call, node.inputs[0]);
  if (!before) return std::nullopt;
  if (is_reshape) return split(*before, call.node(*before).shape[0]);
  if (slice != nullptr)
    return sliced(call, *before, {slice->dimension + 1, slice->start, slice->step}, node.shape[slice->dimension]).id;
  std::vector<int> order(permute->order.size() + 1);
  std::ranges::transform(permute->order, order.begin() + 1, [](int dimension) { return dimension + 1; });
  return permuted(call, *before, order).id;
}

// The samples of each level, if the node is those side by side. It must be [maps..., channels, queries, points].
std::vector<Node> levels_in(const Graph& graph, Id id) {
  const Shape& whole = graph[id].shape;
  const auto unshaped = [&](Id value) -> const Node& {
    while (graph[value].as<Reshape>() != nullptr) value = graph[value].inputs[0];
    return graph[value];
  };
  const std::int64_t rows = count_of(whole) / whole.back();
  const Node& joined = unshaped(id);
  const auto* concat = joined.as<Concat>();
  if (whole.size() < 4 ||
      (concat != nullptr && count_of({joined.shape.begin(), joined.shape.begin() + concat->dimension}) != rows))
    return {};
  std::vector<Node> levels;
  for (const Id part : concat != nullptr ? joined.inputs : std::vector{id}) {
    const Node& level = unshaped(part);
    if (level.as<GridSample>() == nullptr || count_of(level.shape) != rows * level.shape[3] ||
        !std::equal(whole.end() - 3, whole.end() - 1, level.shape.begin() + 1))
      return {};
    levels.push_back(level);
  }
  return levels;
}

// `weights` is [maps..., 1, queries, points], and the result is [pictures, heads, channels, queries].
Tensor weighted_samples(const Call& call, const std::vector<Node>& levels, Id weights) {
  const Shape shape = levels[0].shape;
  const std::optional<Id> first_maps = unmerged(call, levels[0].inputs[0]);
  const std::int64_t pictures = first_maps ? call.node(*first_maps).shape[0] : 1;
  const std::int64_t heads = shape[0] / pictures;
  const auto apart = [&](Id id) {
    Shape wanted = call.node(id).shape;
    wanted[0] = heads;
    wanted.insert(wanted.begin(), pictures);
    return reshaped(call, unmerged(call, id).value_or(id), wanted).id;
  };
  const Id all_weights = reshaped(call, unmerged(call, weights).value_or(weights), {pictures, heads, shape[2], -1}).id;
  std::optional<Id> sum;
  std::int64_t first_point = 0;
  for (const Node& level : levels) {
    Node node{DeformableAttention{level.as<GridSample>()->aligns_corners},
              {permuted(call, apart(level.inputs[0]), {0, 1, 3, 4, 2}).id, apart(level.inputs[1]),
               sliced(call, all_weights, {3, first_point}, level.shape[3]).id},
              {pictures, heads, shape[2], shape[1]},
              Type::f16,
              level.is_fp32};
    if (sum) node.inputs.push_back(*sum);
    sum = call.add(node).id;
    first_point += level.shape[3];
  }
  return {transposed(call, sum.value_or(0))};
}

}  // namespace

Tensor matrix_product(const Call& call) {
  const Id left = call.tensor(0);
  const Id right = call.tensor(1);
  Shape shape = call.shape();
  const Shape other = call.node(right).shape;
  require(shape.size() >= 3 && other.size() == shape.size() && shape.back() == other[other.size() - 2] &&
          std::equal(shape.begin(), shape.end() - 2, other.begin()));
  shape.back() = other.back();
  const Graph& graph = call.graph();
  if (const std::optional<Scores> scores = scores_before(graph, matrices_in(graph, left)))
    return reshaped(call, attended(call, *scores, right).id, shape);

  // YOLO's attention is the transpose: value @ weights^T.
  const Node& turned = matrices_in(graph, right);
  if (const auto* permute = turned.as<Permute>();
      permute != nullptr && permute->order == last_two_swapped(turned.shape.size())) {
    if (const std::optional<Scores> scores = scores_before(graph, matrices_in(graph, turned.inputs[0])))
      return reshaped(call, transposed(call, attended(call, *scores, transposed(call, left)).id), shape);
  }
  return call.add_computed(Product{}, {left, right}, shape);
}

bool is_softmax_of_scores(const Graph& graph, const Node& node) {
  return scores_before(graph, node).has_value();
}

std::optional<Tensor> deformable_attention(const Call& call, Id weighted) {
  const Node product = call.node(weighted);
  const auto* fused = product.as<FusedElementwise>();
  if (fused == nullptr || product.inputs.size() != 2 || fused->steps.at(0).what != Arithmetic::multiply)
    return std::nullopt;
  for (const int side : {0, 1}) {
    const std::vector<Node> levels = levels_in(call.graph(), product.inputs[side]);
    if (levels.empty()) continue;
    Shape shape = call.node(product.inputs[side]).shape;
    const Shape sums(shape.begin(), shape.end() - 1);
    shape[shape.size() - 3] = 1;
    if (call.node(product.inputs[1 - side]).shape == shape)
      return reshaped(call, weighted_samples(call, levels, product.inputs[1 - side]).id, sums);
  }
  return std::nullopt;
}

Rules attention_rules() {
  return {
      {"aten::bmm", [](const Call& call) -> Argument { return matrix_product(call); }},
      {"aten::grid_sampler", grid_sampler},
      {"aten::grid_sampler_2d", grid_sampler},
      {"aten::mT", [](const Call& call) -> Argument { return Tensor{transposed(call, call.tensor())}; }},
      {"aten::scaled_dot_product_attention", scaled_dot_product_attention},
  };
}

}  // namespace gsttorch::plan
