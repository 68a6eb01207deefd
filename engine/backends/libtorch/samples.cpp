#include "engine/backends/libtorch/samples.hpp"

#include <ATen/ops/ones_like.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include <algorithm>

namespace gsttorch {
namespace {

namespace jit = torch::jit;

bool holds_whole_numbers(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined() && !value.toTensor().is_floating_point();
}

bool is_mask(const c10::IValue& index) {
  return holds_whole_numbers(index) &&
         (index.toTensor().scalar_type() == at::kBool || index.toTensor().scalar_type() == at::kByte);
}

// Whether the shapes of its inputs settle those of its results.
bool has_fixed_shapes(const Node* node, const jit::Stack& inputs) {
  if (!node->kind().is_aten() && !node->kind().is_prim()) return false;
  // LibTorch's tags are too wary of this one, and miss the others.
  if (is_one_of(node, {"aten::index"}))
    return inputs[1].isList() && std::ranges::none_of(inputs[1].toListRef(), is_mask);
  if (is_one_of(node, {"aten::where", "aten::nonzero_numpy", "aten::argwhere"})) return inputs.size() > 1;
  if (is_one_of(node, {"aten::repeat_interleave", "aten::tensor_split"}))
    return inputs.size() > 2 && (inputs[1].isInt() || inputs[1].isIntList());
  const jit::Operator* known = node->maybeOperator();
  return known == nullptr || !std::ranges::any_of(known->getTags(), [](at::Tag tag) {
           return tag == at::Tag::dynamic_output_shape || tag == at::Tag::data_dependent_output;
         });
}

}  // namespace

jit::Stack evaluate(Node* node, jit::Stack inputs) {
  const auto graph = std::make_shared<Graph>();
  Node* copy = graph->insertNode(
      graph->createClone(node, [&](Value* input) { return graph->addInput()->setType(input->type()); }));
  for (Value* output : copy->outputs()) graph->registerOutput(output);
  jit::InterpreterState(jit::Code(graph, "constant")).run(inputs);
  return inputs;
}

jit::Stack sample_results(Node* node, jit::Stack inputs) {
  if (node->hasSideEffects() || !has_fixed_shapes(node, inputs)) return {};
  const bool divides = is_one_of(node, {"aten::div", "aten::floor_divide", "aten::fmod", "aten::remainder"});
  if (divides && holds_whole_numbers(inputs[1])) inputs[1] = at::ones_like(inputs[1].toTensor());
  jit::Stack results = evaluate(node, std::move(inputs));
  // Only a sample's shape matters. An index computed from blank values could be out of range, which would spoil a GPU.
  for (c10::IValue& result : results) {
    if (holds_whole_numbers(result)) result = at::zeros_like(result.toTensor());
  }
  return results;
}

}  // namespace gsttorch
