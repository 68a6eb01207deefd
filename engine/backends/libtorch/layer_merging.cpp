// Merges into a layer's weights what training kept apart.
#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <unordered_map>

#include "engine/backends/libtorch/boxed.hpp"
#include "engine/backends/libtorch/graph_passes.hpp"
#include "engine/compiler/aliases.hpp"
#include "engine/compiler/editing.hpp"
#include "engine/compiler/patterns.hpp"

namespace gsttorch {
namespace {

class LayerMerger {
 public:
  explicit LayerMerger(ir::Graph& graph)
      : graph_(graph), uses_(graph), written_(ir::written_values(graph)), editor_(graph) {}

  void run() && {
    for (ir::Node& node : graph_.body.nodes) {
      const bool is_sum = node.is("aten::add") && node.inputs.size() == 3 && holds(node.inputs[2], std::int64_t{1});
      if (is_sum || node.is("aten::mul")) merge_into_layer(node, is_sum);
      if (node.outputs.size() == 1 && uses_.of(node.outputs[0]).size() == 1 && ir::is_layer_product(graph_, node))
        layers_[node.outputs[0]] = &node;
    }
    editor_.apply();
  }

 private:
  template <class Kind>
  bool holds(ir::ValueId value, const Kind& wanted) const {
    const Kind* found = graph_.constant_as<Kind>(value);
    return found != nullptr && *found == wanted;
  }

  template <class Kind>
  Kind argument(const ir::Node& layer, const char* name) const {
    const Kind* found = graph_.constant_as<Kind>(layer.input_named(name).value_or(0));
    return found != nullptr ? *found : Kind();
  }

  // Undefined unless the value is a constant tensor.
  at::Tensor tensor(ir::ValueId value) const {
    const auto* constant = graph_.constant_as<ir::TensorConstant>(value);
    return constant != nullptr && !written_.contains(value) ? tensor_of(*constant) : at::Tensor();
  }

  ir::Node* layer_of(ir::ValueId value) const {
    const auto found = layers_.find(value);
    if (found == layers_.end() || !tensor(found->second->inputs.at(1)).defined()) return nullptr;
    const ir::ValueId bias = found->second->inputs.size() > 2 ? found->second->inputs[2] : value;
    return tensor(bias).defined() || graph_.constant_as<ir::None>(bias) != nullptr ? found->second : nullptr;
  }

  void merge_into_layer(ir::Node& node, bool is_sum) {
    for (const int side : {0, 1}) {
      ir::Node* layer = layer_of(node.inputs.at(side));
      const ir::ValueId other = node.inputs.at(1 - side);
      if (layer == nullptr || !(is_sum ? add_branch(*layer, layer_of(other)) : scale(*layer, tensor(other)))) continue;
      node.inputs[0] = layer->outputs[0];
      editor_.bypass(node);
      return;
    }
  }

  bool replace_weights(ir::Node& layer, const at::Tensor& weight, const at::Tensor& bias) {
    constexpr double kLargestHalf = 6e4;
    if (!(weight.abs().max().item<double>() < kLargestHalf)) return false;
    layer.inputs[1] = graph_.add_constant(as_constant(weight));
    if (bias.defined()) layer.inputs[2] = graph_.add_constant(as_constant(bias));
    return true;
  }

  // A transformer's layer scale.
  bool scale(ir::Node& layer, const at::Tensor& factors) {
    const at::Tensor weight = tensor(layer.inputs[1]);
    const at::Tensor bias = tensor(layer.inputs[2]);
    if (!layer.is("aten::linear") || !factors.defined() || factors.dim() != 1 || weight.dim() != 2 ||
        factors.size(0) != weight.size(0))
      return false;
    return replace_weights(layer, weight.mul(factors.unsqueeze(1)), bias.defined() ? bias.mul(factors) : bias);
  }

  // RepVGG's block adds a 1x1 convolution to a larger one of the same input.
  bool add_branch(ir::Node& layer, const ir::Node* branch) {
    if (branch == nullptr || !ir::is_fusable_convolution(graph_, layer) ||
        !ir::is_fusable_convolution(graph_, *branch) || branch->inputs[0] != layer.inputs[0] ||
        written_.contains(layer.inputs[0]))
      return false;
    const at::Tensor weight = tensor(layer.inputs[1]);
    const at::Tensor points = tensor(branch->inputs[1]);
    const std::int64_t margin = weight.size(-1) / 2;
    const bool lines_up = weight.sizes() == Shape{points.size(0), points.size(1), 2 * margin + 1, 2 * margin + 1} &&
                          points.size(2) * points.size(3) == 1 && argument<Shape>(*branch, "padding") == Shape{0, 0} &&
                          argument<Shape>(layer, "padding") == Shape{margin, margin} &&
                          argument<Shape>(layer, "dilation") == Shape{1, 1} &&
                          argument<Shape>(layer, "stride") == argument<Shape>(*branch, "stride");
    if (!lines_up) return false;
    at::Tensor bias = tensor(layer.inputs[2]);
    if (const at::Tensor other = tensor(branch->inputs[2]); other.defined())
      bias = bias.defined() ? bias.add(other) : other;
    return replace_weights(layer, weight.add(at::constant_pad_nd(points, Shape(4, margin))), bias);
  }

  ir::Graph& graph_;
  ir::Uses uses_;
  ir::ValueSet written_;
  ir::Editor editor_;
  std::unordered_map<ir::ValueId, ir::Node*> layers_;  // By their result, which has one reader.
};

}  // namespace

void merge_layers(ir::Graph& graph) {
  LayerMerger(graph).run();
}

}  // namespace gsttorch
