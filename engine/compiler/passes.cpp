#include "engine/compiler/passes.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace gsttorch::plan {
namespace {

// A pass builds a new graph, node by node. To merge two nodes it adds the merged one in the place of the later.
class Rewrite {
 public:
  using Rule = Id (*)(Rewrite&, Node);

  static Graph apply(const Graph& old, const Backend& backend, Rule rule) {
    Rewrite rewrite(old, backend);
    std::vector<Id> moved(old.size());
    for (Id id = 0; id < old.size(); ++id) {
      if (rewrite.readers_[id].empty() && old[id].as<FallbackSubgraph>() == nullptr) continue;
      Node node = old[id];
      for (Id& input : node.inputs) input = moved[input];
      rewrite.current_ = id;
      moved[id] = rule(rewrite, std::move(node));
    }
    for (const Id output : old.outputs) rewrite.graph.outputs.push_back(moved[output]);
    return std::move(rewrite.graph);
  }

  // Whether nothing else reads this input of the node at hand.
  bool is_only_reader(std::size_t input) const { return readers_of(input).size() == 1; }

  bool is_only_sliced(std::size_t input) const {
    return std::ranges::all_of(readers_of(input),
                               [&](Id id) { return id != kOutside && old_[id].as<Slice>() != nullptr; });
  }

  // These two ask of the nodes that read the node at hand. An output of the graph is a reader for which nothing holds.
  bool is_read_by(bool (*holds)(const Node&)) const {
    return std::ranges::any_of(readers_[current_], [&](Id id) { return id != kOutside && holds(old_[id]); });
  }
  bool is_read_only_by(bool (*holds)(const Node&)) const {
    return std::ranges::all_of(readers_[current_], [&](Id id) { return id != kOutside && holds(old_[id]); });
  }

  bool supports(const Node& node) const { return static_cast<bool>(backend_.supports(graph, node)); }

  Graph graph;

 private:
  static constexpr Id kOutside = -1;

  Rewrite(const Graph& old, const Backend& backend) : old_(old), backend_(backend), readers_(old.size()) {
    for (const Id output : old.outputs) readers_[output].push_back(kOutside);
    for (Id id = old.size(); id-- > 0;) {
      if (readers_[id].empty() && old[id].as<FallbackSubgraph>() == nullptr) continue;
      for (const Id input : old[id].inputs) readers_[input].push_back(id);
    }
  }

  const std::vector<Id>& readers_of(std::size_t input) const { return readers_[old_[current_].inputs[input]]; }

  const Graph& old_;
  const Backend& backend_;
  std::vector<std::vector<Id>> readers_;  // The live ones.
  Id current_ = 0;
};

std::optional<ElementwiseStep> only_step(const Node& node) {
  const auto* fused = node.as<FusedElementwise>();
  return fused != nullptr && fused->steps.size() == 1 ? std::optional(fused->steps[0]) : std::nullopt;
}

bool does(const Node& node, Arithmetic what) {
  const std::optional<ElementwiseStep> step = only_step(node);
  return step && step->what == what;
}

Id keep(Rewrite& rewrite, Node node) {
  return rewrite.graph.add(std::move(node));
}

bool is_cast_to_fp16(const Node& node) {
  const auto* fused = node.as<FusedElementwise>();
  return fused != nullptr && fused->steps.empty() && node.type == Type::f16;
}

// A transformer's residual stream is in fp32 only because PyTorch adds fp32 constants to it, or normalises it in fp32.
// In fp16 it takes half the bytes, and its sums fit in the epilogues of the layers.
Id narrow_to_fp16(Rewrite& rewrite, Node node) {
  if (node.as<FusedElementwise>() == nullptr) return keep(rewrite, node);
  const Node& input = rewrite.graph[node.inputs[0]];
  if (is_cast_to_fp16(node) && input.type == Type::f16 && input.as<Expand>() == nullptr) return node.inputs[0];
  if (rewrite.is_read_by([](const Node& reader) { return reader.as<LayerNorm>() != nullptr; }) ||
      rewrite.is_read_only_by(is_cast_to_fp16)) {
    node.type = Type::f16;
    node.is_fp32 = false;
  }
  return keep(rewrite, node);
}

// The shape between two reshapes may need a copy that the last one does not.
Id merge_reshapes(Rewrite& rewrite, Node node) {
  if (node.as<Reshape>() == nullptr) return keep(rewrite, node);
  const Node& input = rewrite.graph[node.inputs[0]];
  if (input.as<Reshape>() != nullptr && rewrite.is_only_reader(0)) node.inputs = input.inputs;
  return keep(rewrite, node);
}

// Whether the node's steps are these, which read no second input.
bool has_steps(const Node& node, const std::vector<ElementwiseStep>& steps) {
  const auto* fused = node.as<FusedElementwise>();
  return fused != nullptr && std::ranges::equal(fused->steps, steps, [](const auto& a, const auto& b) {
           return a.what == b.what && a.input == b.input && a.number == b.number;
         });
}

// The function that x * gate is, if the gate is a known function of x.
std::optional<Arithmetic> gated_function(const Graph& graph, const Node& gate, Id x) {
  using enum Arithmetic;
  if (does(gate, tanh) && does(graph[gate.inputs[0]], softplus) && graph[gate.inputs[0]].inputs[0] == x) return mish;
  if (gate.inputs != std::vector{x}) return std::nullopt;
  if (has_steps(gate, {{add, -1, 3}, {clamp_min}, {clamp_max, -1, 6}, {divide, -1, 6}})) return hard_swish;
  return does(gate, sigmoid) ? std::optional(silu) : std::nullopt;
}

Id fuse_gate(Rewrite& rewrite, Node node) {
  if (!does(node, Arithmetic::multiply) || node.inputs.size() != 2) return keep(rewrite, node);
  for (const int gate : {0, 1}) {
    const Id x = node.inputs[1 - gate];
    if (const std::optional<Arithmetic> what = gated_function(rewrite.graph, rewrite.graph[node.inputs[gate]], x))
      return keep(rewrite, {FusedElementwise{{{*what}}}, {x}, node.shape, node.type, node.is_fp32});
  }
  return keep(rewrite, node);
}

// How many values the node puts before its input, if all that it does is to pad that with `fill`.
std::optional<int> padding_in(const Graph& graph, const Node& node, float fill) {
  const auto* resample = node.as<Resample>();
  if (resample == nullptr || resample->taps() != 1 || resample->fill != fill) return std::nullopt;
  const std::vector<float>& sources = resample->sources->values;
  const std::int64_t before = std::ranges::find(sources, 0.F) - sources.begin();
  const std::int64_t end = before + graph[node.inputs[0]].shape[resample->dimension];
  if (end > std::ssize(sources)) return std::nullopt;
  for (std::int64_t i = 0; i < std::ssize(sources); ++i) {
    const std::int64_t expected = i >= before && i < end ? i - before : Resample::kOutside;
    if (sources[i] != static_cast<float>(expected) || resample->weights->values[i] != 1) return std::nullopt;
  }
  return static_cast<int>(before);
}

// A convolution or a pooling pads its own input, by any amount on each side.
Id fuse_padding(Rewrite& rewrite, Node node) {
  auto* layer = std::get_if<Convolution>(&node.operation);
  auto* pool = std::get_if<Pool>(&node.operation);
  if (layer != nullptr ? layer->is_linear : pool == nullptr) return keep(rewrite, node);
  Window& window = layer != nullptr ? layer->window : pool->window;
  const float neutral = pool != nullptr && !pool->average ? -INFINITY : 0;
  while (const std::optional<int> before = padding_in(rewrite.graph, rewrite.graph[node.inputs[0]], neutral)) {
    const Node& padded = rewrite.graph[node.inputs[0]];
    const int dimension = padded.as<Resample>()->dimension;
    if (dimension < 2) break;
    (dimension == 2 ? window.y : window.x).padding += *before;
    node.inputs[0] = padded.inputs[0];
  }
  return keep(rewrite, node);
}

// Returns false if the node is no activation.
bool take_activation(const Node& node, Convolution& layer) {
  using enum Arithmetic;
  const std::optional<ElementwiseStep> step = only_step(node);
  if (has_steps(node, {{clamp_min}})) layer.activation = Activation::relu;
  if (has_steps(node, {{clamp_min}, {clamp_max, -1, 6}})) layer.activation = Activation::relu6;
  if (does(node, silu)) layer.activation = Activation::silu;
  if (does(node, hard_swish)) layer.activation = Activation::hard_swish;
  if (does(node, gelu)) layer.activation = Activation::gelu;
  if (does(node, sigmoid)) layer.activation = Activation::sigmoid;
  if (step && step->what == leaky && step->input < 0) {
    layer.activation = Activation::leaky_relu;
    layer.slope = step->number;
  }
  return layer.activation != Activation::none;
}

// Moves an activation or a residual addition into the epilogue of the convolution before it.
Id fuse_epilogue(Rewrite& rewrite, Node node) {
  if (node.as<FusedElementwise>() == nullptr || node.is_fp32) return keep(rewrite, node);
  // Of two convolutions that are added, the later one can read the result of the other.
  for (std::size_t own = node.inputs.size(); own-- > 0;) {
    Node merged = rewrite.graph[node.inputs[own]];
    auto* layer = std::get_if<Convolution>(&merged.operation);
    if (layer == nullptr || !rewrite.is_only_reader(own) || merged.shape != node.shape) continue;
    const bool activated = layer->activation != Activation::none;
    if (!activated && take_activation(node, *layer)) return keep(rewrite, rewrite.supports(merged) ? merged : node);
    if (!does(node, Arithmetic::add) || node.inputs.size() != 2 || layer->residual != Residual::none) continue;
    const Id other = node.inputs[1 - own];
    if (rewrite.graph[other].shape != node.shape || rewrite.graph[other].type != Type::f16) continue;
    layer->residual = activated ? Residual::after_activation : Residual::before_activation;
    merged.inputs.push_back(other);
    return keep(rewrite, rewrite.supports(merged) ? merged : node);
  }
  return keep(rewrite, node);
}

// A concatenation of all the pieces of a split, in order, is the tensor that was split.
Id cancel_split_and_concat(Rewrite& rewrite, Node node) {
  const auto* concat = node.as<Concat>();
  if (concat == nullptr) return keep(rewrite, node);
  const int dimension = concat->dimension;
  std::vector<Id> inputs;
  for (std::size_t first = 0; first < node.inputs.size(); ++first) {
    inputs.push_back(node.inputs[first]);
    if (rewrite.graph[inputs.back()].as<Slice>() == nullptr) continue;
    const Id source = rewrite.graph[inputs.back()].inputs[0];
    std::int64_t covered = 0;
    for (std::size_t next = first; next < node.inputs.size(); ++next) {
      const Node& piece = rewrite.graph[node.inputs[next]];
      const auto* slice = piece.as<Slice>();
      if (slice == nullptr || piece.inputs[0] != source || slice->dimension != dimension || slice->start != covered ||
          slice->step != 1)
        break;
      covered += piece.shape[dimension];
      if (covered < rewrite.graph[source].shape[dimension]) continue;
      inputs.back() = source;
      first = next;
      break;
    }
  }
  node.inputs = inputs;
  return keep(rewrite, node);
}

// If an elementwise result is only sliced, the slices are taken first, so that each part can fuse with its reader.
Id hoist_slice(Rewrite& rewrite, Node node) {
  if (node.as<Slice>() == nullptr) return keep(rewrite, node);
  Node fused = rewrite.graph[node.inputs[0]];
  if (fused.as<FusedElementwise>() == nullptr || fused.inputs.size() != 1 || !rewrite.is_only_sliced(0))
    return keep(rewrite, node);
  const Node& source = rewrite.graph[fused.inputs[0]];
  fused.shape = node.shape;
  fused.inputs = {keep(rewrite, {node.operation, fused.inputs, node.shape, source.type, source.is_fp32})};
  return keep(rewrite, fused);
}

Arithmetic reversed(Arithmetic what) {
  using enum Arithmetic;
  if (what == subtract || what == reverse_subtract) return what == subtract ? reverse_subtract : subtract;
  if (what == divide || what == reverse_divide) return what == divide ? reverse_divide : divide;
  return what;
}

// As lowered, an elementwise operation has either one input or one step.
Id fuse_elementwise(Rewrite& rewrite, Node node) {
  if (node.as<FusedElementwise>() == nullptr) return keep(rewrite, node);
  for (std::size_t own = 0; own < node.inputs.size(); ++own) {
    Node merged = rewrite.graph[node.inputs[own]];
    auto* fused = std::get_if<FusedElementwise>(&merged.operation);
    if (fused == nullptr || !rewrite.is_only_reader(own) || merged.shape != node.shape) continue;
    if (own > 0 && does(node, Arithmetic::leaky)) continue;  // It has no reverse.
    for (ElementwiseStep step : node.as<FusedElementwise>()->steps) {
      if (step.input >= 0) {
        step = {own == 0 ? step.what : reversed(step.what), static_cast<int>(merged.inputs.size())};
        merged.inputs.push_back(node.inputs[1 - own]);
      }
      fused->steps.push_back(step);
    }
    merged.type = node.type;
    merged.is_fp32 = node.is_fp32;
    if (rewrite.supports(merged)) return keep(rewrite, merged);
  }
  return keep(rewrite, node);
}

Id fuse_reductions(Rewrite& rewrite, Node node) {
  auto* sum = std::get_if<Reduce>(&node.operation);
  if (sum == nullptr || sum->softmax || !rewrite.is_only_reader(0)) return keep(rewrite, node);
  const Node& before = rewrite.graph[node.inputs[0]];
  if (const auto* softmax = before.as<Reduce>();
      softmax != nullptr && !softmax->weights && softmax->dimension == sum->dimension) {
    sum->softmax = true;
    node.inputs = before.inputs;
  }
  return keep(rewrite, node);
}

}  // namespace

Graph fuse_nodes(Graph graph, const Backend& backend) {
  // Each pass also drops what the one before left unread.
  for (const Rewrite::Rule rule : {narrow_to_fp16, merge_reshapes, fuse_padding, fuse_gate, fuse_epilogue,
                                   cancel_split_and_concat, hoist_slice, fuse_elementwise, fuse_reductions, keep}) {
    graph = Rewrite::apply(graph, backend, rule);
  }
  return graph;
}

}  // namespace gsttorch::plan
