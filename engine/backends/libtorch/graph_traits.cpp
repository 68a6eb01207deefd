#include "engine/backends/libtorch/graph_traits.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

#include "engine/backends/libtorch/evaluation.hpp"
#include "engine/compiler/patterns.hpp"
#include "engine/compiler/view.hpp"

namespace gsttorch {
namespace {

// Empty unless it is a constant of at most 17 numbers.
std::vector<double> few_numbers_in(const ir::Graph& graph, ir::ValueId value) {
  if (const auto* number = graph.constant_as<double>(value)) return {*number};
  const auto* tensor = graph.constant_as<ir::TensorConstant>(value);
  const bool has_few = tensor != nullptr && tensor->type == ir::DataType::fp32 && plan::count_of(tensor->shape) <= 17;
  return has_few ? reals_of(*tensor) : std::vector<double>();
}

bool does_arithmetic(const ir::Graph& graph, const ir::Node& node) {
  return !node.outputs.empty() && graph.kind_of(node.outputs[0]) == ir::Type::Kind::tensor &&
         !node.is_one_of({"aten::reshape", "aten::permute", "aten::select", "aten::slice", "aten::narrow",
                          "aten::squeeze", "aten::unsqueeze", "aten::to", "aten::contiguous", "prim::ListUnpack",
                          "aten::view", "aten::flatten"});
}

// The first node that does more with the pictures than to rearrange them. Null if there is none.
const ir::Node* first_arithmetic(const ir::Graph& graph) {
  const auto found =
      std::ranges::find_if(graph.body.nodes, [&](const ir::Node& node) { return does_arithmetic(graph, node); });
  return found == graph.body.nodes.end() ? nullptr : &*found;
}

bool scales_bytes(const ir::Graph& graph, const ir::Node& node) {
  if (!node.is_one_of({"aten::sub", "aten::add", "aten::mul", "aten::div"})) return false;
  const std::vector<double> numbers = few_numbers_in(graph, node.inputs.at(1));
  return !numbers.empty() && std::ranges::all_of(numbers, [&](double each) {
    const double level = node.is("aten::mul") ? 1 / each : node.is("aten::add") ? -each : each;
    return level > 50 && level < 257;
  });
}

bool subtracts_fractions(const ir::Graph& graph, const ir::Node& node) {
  if (!node.is("aten::sub")) return false;
  const std::vector<double> mean = few_numbers_in(graph, node.inputs.at(1));
  return !mean.empty() && std::ranges::all_of(mean, [](double each) { return each > 0 && each < 1; });
}

bool converts_bgr_bytes(const ir::Graph& graph, const ir::Node& first) {
  if (!first.is_one_of({"aten::index_select", "aten::index", "aten::flip", "aten::cat"})) return false;
  for (const ir::Node& node : graph.body.nodes) {
    if (ir::is_convolution(node)) return false;
    if (!node.is_one_of({"aten::mul", "aten::div"})) continue;
    const std::vector<double> numbers = few_numbers_in(graph, node.inputs.at(1));
    return numbers.size() == 1 && std::abs((node.is("aten::mul") ? numbers[0] * 255 : numbers[0] / 255) - 1) < 1e-3;
  }
  return false;
}

// Empty unless it is a 2-D convolution with constant weights.
Shape filter_shape(const ir::Graph& graph, const ir::Node& node) {
  const auto* weight = ir::is_convolution(node) ? graph.constant_as<ir::TensorConstant>(node.inputs.at(1)) : nullptr;
  return weight != nullptr && weight->shape.size() == 4 ? weight->shape : Shape();
}

bool weighs_bins(const ir::Graph& graph, const ir::Node& node, std::size_t count) {
  std::vector<double> bins(count);
  std::iota(bins.begin(), bins.end(), 0);
  return (ir::is_product(node) || node.is("aten::mul")) && few_numbers_in(graph, node.inputs.at(1)) == bins;
}

}  // namespace

GraphTraits traits_of(const ir::Graph& graph) {
  const ir::Node* first = first_arithmetic(graph);
  if (first == nullptr) return {};
  GraphTraits traits;
  traits.normalises_unit_pixels = subtracts_fractions(graph, *first);
  traits.converts_bgr_bytes = converts_bgr_bytes(graph, *first);
  traits.normalises_bytes = scales_bytes(graph, *first);
  for (const ir::Node* node : ir::all_nodes(graph.body)) {
    if (does_arithmetic(graph, *node)) traits.ends_in_sigmoid = node->is_one_of({"aten::sigmoid", "aten::sigmoid_"});
    if (ir::is_convolution(*first) && weighs_bins(graph, *node, 16)) traits.is_like_ultralytics = true;
    if (!ir::is_convolution(*node) && (weighs_bins(graph, *node, 8) || weighs_bins(graph, *node, 17)))
      traits.is_like_damo_yolo = true;
    if (node->is("aten::group_norm")) traits.has_group_norm = true;
    const Shape filter = filter_shape(graph, *node);
    if (filter.empty()) continue;
    if (filter[1] == 3 && filter[2] >= 14) traits.embeds_patches = true;
    if (filter[1] == 1) traits.has_depthwise_layers = true;
  }
  return traits;
}

}  // namespace gsttorch
