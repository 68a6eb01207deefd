#include "engine/backends/libtorch/fallback_subgraphs.hpp"

#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>

#include "engine/backends/libtorch/program.hpp"

namespace gsttorch {

Graph& TorchFallbacks::open() {
  if (fallbacks_.empty() || fallbacks_.back().closed) fallbacks_.emplace_back();
  return *fallbacks_.back().graph;
}

int TorchFallbacks::add_slot(const c10::IValue& constant) {
  constants_.push_back(constant);
  return static_cast<int>(constants_.size()) - 1;
}

Value* TorchFallbacks::read_slot(int slot, const c10::TypePtr& type) {
  Value* input = open().addInput()->setType(type);
  fallbacks_.back().inputs.push_back(slot);
  return input;
}

Value* TorchFallbacks::take(const c10::IValue& constant, const c10::TypePtr& type) {
  return read_slot(add_slot(constant), type);
}

Value* TorchFallbacks::take(plan::Id planned) {
  Graph& graph = open();
  Value*& value = fallbacks_.back().taken[planned];
  if (value != nullptr) return value;
  fallbacks_.back().planned.push_back(planned);
  value = read_slot(kFromPlan, c10::TensorType::get());
  if ((*plan_)[planned].wide) value = graph.insert(c10::aten::to, {value, c10::IValue(at::kFloat)});
  return value;
}

Value* TorchFallbacks::take(Value* earlier) {
  return earlier->owningGraph() == &open() ? earlier : read_slot(slot_of(earlier), earlier->type());
}

int TorchFallbacks::slot_of(Value* result) {
  if (const auto found = slot_by_result_.find(result); found != slot_by_result_.end()) return found->second;
  FallbackSubgraph& maker = *std::ranges::find(fallbacks_, result->owningGraph(),
                                               [](const FallbackSubgraph& each) { return each.graph.get(); });
  maker.graph->registerOutput(result);
  return slot_by_result_[result] = maker.outputs.emplace_back(add_slot());
}

void TorchFallbacks::close() {
  if (fallbacks_.empty() || std::exchange(fallbacks_.back().closed, true)) return;
  plan_->add({plan::FallbackSubgraph{static_cast<int>(fallbacks_.size()) - 1}, fallbacks_.back().planned});
}

plan::Id TorchFallbacks::fetch(Value* result, const Shape& shape, plan::Type type) {
  close();
  return plan_->add({plan::Fetch{slot_of(result)}, {}, shape, type, type == plan::Type::f32});
}

std::vector<plan::Id> TorchFallbacks::fetch_outputs(Value* returned, const std::vector<Shape>& shapes) {
  close();
  slot_by_result_.erase(returned);  // It needs the last slot.
  returned_slot_ = slot_of(returned);
  std::vector<plan::Id> outputs;
  outputs.reserve(shapes.size());
  for (const Shape& shape : shapes)
    outputs.push_back(plan_->add({plan::Fetch{add_slot()}, {}, shape, plan::Type::f32, true}));
  return outputs;
}

void TorchFallbacks::compile() {
  close();
  plan_ = nullptr;
  for (FallbackSubgraph& subgraph : fallbacks_) {
    steer_convolutions(*subgraph.graph);
    subgraph.code = torch::jit::Code(subgraph.graph, "fallback");
  }
  release();
}

at::Tensor TorchFallbacks::tensor_at(const plan::Bound& bound) const {
  const plan::View& view = bound.view;
  return at::for_blob(bound.data, view.shape)
      .strides(view.strides)
      .target_device(device_)
      .options(at::TensorOptions(device_).dtype(view.type == plan::Type::f16 ? at::kHalf : at::kFloat))
      .make_tensor();
}

void TorchFallbacks::run(int index, std::span<const plan::Bound> inputs) {
  const c10::InferenceMode no_autograd;
  const FallbackSubgraph& subgraph = fallbacks_[index];
  torch::jit::Stack stack;
  auto planned = inputs.begin();
  for (const int slot : subgraph.inputs) stack.push_back(slot == kFromPlan ? tensor_at(*planned++) : slots_[slot]);
  torch::jit::InterpreterState(subgraph.code).run(stack);
  for (std::size_t i = 0; i < subgraph.outputs.size(); ++i) slots_[subgraph.outputs[i]] = std::move(stack[i]);
}

void TorchFallbacks::fetch(int slot, const plan::Bound& into) {
  const c10::InferenceMode no_autograd;
  const bool is_output = returned_slot_ >= 0 && slot > returned_slot_;
  const std::vector<at::Tensor> tensors = outputs_in(slots_[is_output ? returned_slot_ : slot]);
  const std::size_t index = is_output ? slot - returned_slot_ - 1 : 0;
  if (index >= tensors.size() || tensors[index].sizes() != into.view.shape) throw changed_shape_error();
  tensor_at(into).copy_(tensors[index]);
}

}  // namespace gsttorch
