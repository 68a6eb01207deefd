#include "engine/model/torch/graph_passes.hpp"

namespace gsttorch {

void forbid_tf32(Graph& graph) {
  for (Node* node : all_nodes(graph.block())) {
    const bool is_short_form =
        node->kind() == c10::aten::conv2d && node->namedInput("padding")->type()->kind() == c10::TypeKind::ListType;
    if (!is_short_form && !is_one_of(node, {"aten::_convolution", "aten::convolution"})) continue;
    const torch::jit::WithInsertPoint here(node);
    std::vector<torch::jit::NamedValue> arguments;
    for (Value* input : node->inputs().slice(0, 6)) arguments.emplace_back(input);
    arguments.emplace_back(is_short_form ? graph.insertConstant(false) : node->namedInput("transposed"));
    arguments.emplace_back(is_short_form ? graph.insertConstant(Shape{0, 0}) : node->namedInput("output_padding"));
    arguments.emplace_back(node->namedInput("groups"));
    // benchmark, deterministic, cudnn_enabled and allow_tf32.
    for (const bool flag : {false, false, true, false}) arguments.emplace_back(graph.insertConstant(flag));
    node->output()->replaceAllUsesWith(graph.insert(c10::aten::_convolution, arguments));
    node->destroy();
  }
}

}  // namespace gsttorch
