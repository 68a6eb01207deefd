#include "engine/model/onnx/mask_pasting.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/model/onnx/ordering.hpp"

namespace gsttorch::onnx {
namespace mask_pasting {
namespace {

bool has_node(const Graph& graph, std::string_view type) {
  return std::ranges::any_of(graph.nodes, [&](const auto& node) { return node->type == type; });
}

// Null unless a node of this type makes the value from at least one input.
const Node* made_by(const Graph& graph, const std::string& value, std::string_view type) {
  const auto found = std::ranges::find_if(graph.nodes, [&](const auto& node) {
    return node->type == type && !node->inputs.empty() && std::ranges::count(node->outputs, value) > 0;
  });
  return found == graph.nodes.end() ? nullptr : found->get();
}

bool resizes_in_body(const Node& loop) {
  const auto body = loop.attributes.find("body");
  const auto* graph =
      body == loop.attributes.end() ? nullptr : std::get_if<std::shared_ptr<const Graph>>(&body->second);
  return graph != nullptr && has_node(**graph, "Resize");
}

// The masks are padded, pasted in a loop, and given a dimension of one channel.
std::optional<std::string> unpasted(const Graph& graph, const std::string& output) {
  const Node* last = made_by(graph, output, "Unsqueeze");
  if (last == nullptr) return std::nullopt;
  const Node* slice = made_by(graph, last->inputs[0], "Slice");
  const Node* loop = made_by(graph, (slice != nullptr ? slice : last)->inputs[0], "Loop");
  if (loop == nullptr || !resizes_in_body(*loop)) return std::nullopt;
  for (const std::string& captured : loop->captures) {
    if (const Node* pad = made_by(graph, captured, "Pad")) return pad->inputs[0];
  }
  return std::nullopt;
}

}  // namespace
}  // namespace mask_pasting

void skip_mask_pasting(Graph& graph) {
  constexpr std::size_t kOutputs = 4;  // Boxes, labels, scores and masks.
  if (graph.outputs.size() < kOutputs || !mask_pasting::has_node(graph, "RoiAlign")) return;
  Port& output = graph.outputs[kOutputs - 1];
  const std::optional<std::string> masks = mask_pasting::unpasted(graph, output.name);
  if (!masks) return;
  std::vector<Node> nodes;
  nodes.reserve(graph.nodes.size());
  for (const auto& node : std::exchange(graph.nodes, {})) {
    const bool is_last = std::ranges::count(node->outputs, output.name) > 0;
    nodes.push_back(is_last ? Node{"Identity", node->opset, node->name, {*masks}, {output.name}} : *node);
  }
  output.shape.reset();
  add_in_order(std::move(nodes), graph);
}

}  // namespace gsttorch::onnx
