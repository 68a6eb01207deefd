// LibTorch as the compiler's fallback back end: it folds constants, infers shapes and runs fallback subgraphs.
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "engine/backends/libtorch/evaluation.hpp"
#include "engine/backends/libtorch/graph_passes.hpp"
#include "engine/backends/libtorch/interpreter.hpp"
#include "engine/backends/libtorch/planning.hpp"
#include "engine/backends/libtorch/program.hpp"
#include "engine/compiler/fallback_subgraphs.hpp"
#include "engine/core/log.hpp"

namespace gsttorch {
namespace {

struct CompiledSubgraph {
  Interpreter interpreter;
  std::vector<int> input_slots;
  std::vector<int> output_slots;
};

class SubgraphRunner final : public plan::FallbackRunner {
 public:
  SubgraphRunner(std::vector<CompiledSubgraph> subgraphs, int slots, at::Device device)
      : subgraphs_(std::make_shared<const std::vector<CompiledSubgraph>>(std::move(subgraphs))),
        slots_(slots),
        device_(device) {}

  void run(int index, std::span<const plan::Bound> inputs) override {
    const c10::InferenceMode no_autograd;
    const CompiledSubgraph& subgraph = subgraphs_->at(index);
    Stack stack;
    auto planned = inputs.begin();
    for (const int slot : subgraph.input_slots)
      stack.push_back(slot == plan::FallbackProgram::kFromPlan ? tensor_at(*planned++) : slots_[slot]);
    stack = subgraph.interpreter.run(std::move(stack));
    for (std::size_t i = 0; i < stack.size(); ++i) slots_[subgraph.output_slots[i]] = std::move(stack[i]);
  }

  void fetch(const plan::Fetch& source, const plan::Bound& into) override {
    const c10::InferenceMode no_autograd;
    const std::vector<at::Tensor> tensors = outputs_in({&slots_.at(source.slot), 1});
    if (source.element >= std::ssize(tensors) || tensors[source.element].sizes() != into.view.shape)
      throw changed_shape_error();
    tensor_at(into).copy_(tensors[source.element]);
  }

  void release() override { std::ranges::fill(slots_, c10::IValue()); }
  std::unique_ptr<plan::FallbackRunner> copy() const override { return std::make_unique<SubgraphRunner>(*this); }

 private:
  at::Tensor tensor_at(const plan::Bound& bound) const {
    const plan::View& view = bound.view;
    return at::for_blob(bound.data, view.shape)
        .strides(view.strides)
        .target_device(device_)
        .options(at::TensorOptions(device_).dtype(view.type == plan::Type::f16 ? at::kHalf : at::kFloat))
        .make_tensor();
  }

  std::shared_ptr<const std::vector<CompiledSubgraph>> subgraphs_;
  Stack slots_;
  at::Device device_;
};

bool holds_integers(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined() && !value.toTensor().is_floating_point();
}

class LibTorchBackend final : public plan::FallbackBackend {
 public:
  explicit LibTorchBackend(const std::optional<Device>& fallbacks_on)
      : device_(torch_device(fallbacks_on.value_or(Device{}))), runs_subgraphs_(fallbacks_on.has_value()) {}

  std::string_view name() const override { return "libtorch"; }

  plan::Support supports(const plan::Graph& /*graph*/, const plan::Node& node) const override {
    if (node.as<plan::FallbackSubgraph>() == nullptr && node.as<plan::Fetch>() == nullptr)
      return {"it is a step for our own kernels"};
    return {runs_subgraphs_ ? "" : "this plan is to run without it"};
  }

  std::vector<ir::Constant> evaluate(const ir::Operator& op, std::span<const ir::Constant> inputs) override {
    const c10::InferenceMode no_autograd;
    Stack stack = boxed_all(inputs);
    op.kernel->run(stack);
    return as_constants(stack);
  }

  // It runs the operator on tensors of zeros.
  std::vector<ir::Constant> infer_shapes(const ir::Node& node, std::span<const ir::Constant> inputs) override {
    const c10::InferenceMode no_autograd;
    Stack stack = boxed_all(inputs);
    if (node.op->has_side_effects || !has_static_shapes(*node.op, inputs)) return {};
    const bool divides = node.is_one_of({"aten::div", "aten::floor_divide", "aten::fmod", "aten::remainder"});
    if (divides && holds_integers(stack.at(1))) stack[1] = at::ones_like(stack[1].toTensor());
    node.op->kernel->run(stack);
    for (c10::IValue& result : stack) {
      // An index computed from zeros could be out of range, and using it would leave a GPU unusable.
      if (holds_integers(result)) result = at::zeros_like(result.toTensor());
      if (!result.isTensor() && !result.isTensorList() && !result.isTuple()) result = c10::IValue();
    }
    return as_constants(stack);
  }

  ir::Constant placeholder(const Shape& shape, ir::DataType type, bool dense) override {
    const c10::InferenceMode no_autograd;
    const auto options = at::TensorOptions(device_).dtype(scalar_type_of(type));
    return as_constant(dense ? at::zeros(shape, options) : at::empty({}, options).expand(shape));
  }

  plan::Weights weights_of(const ir::TensorConstant& tensor) override {
    const c10::InferenceMode no_autograd;
    auto& [held, weights] = weights_[tensor_of(tensor).unsafeGetTensorImpl()];
    held = tensor_of(tensor);
    if (!weights) weights = std::make_shared<PlainTensor>(values_of(tensor));
    return weights;
  }

  std::optional<ir::TensorConstant> repeated_part(const ir::TensorConstant& tensor) const override {
    const c10::InferenceMode no_autograd;
    const at::Tensor& whole = tensor_of(tensor);
    const at::Tensor first = whole.narrow(0, 0, 1);
    if (!whole.equal(first.expand_as(whole))) return std::nullopt;
    return std::get<ir::TensorConstant>(as_constant(first.clone()));
  }

  double scalar_of(const ir::TensorConstant& tensor) const override { return tensor_of(tensor).item<double>(); }

  ir::OperatorPtr cast_to_fp32() const override {
    ir::Operator cast = *operator_named("aten::to", "dtype");
    cast.parameters.at(1).default_value = as_constant(at::kFloat);
    return std::make_shared<const ir::Operator>(std::move(cast));
  }
  ir::OperatorPtr pack_tensor_list() const override { return tensor_list_operator(); }
  ir::OperatorPtr pack_tuple() const override { return tuple_operator(); }

  std::shared_ptr<plan::FallbackRunner> compile(plan::FallbackProgram program) override {
    std::vector<CompiledSubgraph> compiled;
    for (auto& [graph, input_slots, output_slots] : program.subgraphs) {
      steer_convolutions(graph);
      Log(LogTopic::model).trace("Fallback subgraph ", compiled.size(), ":\n", graph);
      compiled.push_back({Interpreter(graph), std::move(input_slots), std::move(output_slots)});
    }
    return std::make_shared<SubgraphRunner>(std::move(compiled), program.slots, device_);
  }

 private:
  at::Device device_;
  bool runs_subgraphs_;
  // Each tensor is held, so that no other gets its address.
  std::unordered_map<const c10::TensorImpl*, std::pair<at::Tensor, plan::Weights>> weights_;
};

}  // namespace

std::unique_ptr<plan::FallbackBackend> make_libtorch_backend(const std::optional<Device>& fallbacks_on) {
  return std::make_unique<LibTorchBackend>(fallbacks_on);
}

std::unique_ptr<Lowerer> make_lowerer(const Program& program, const plan::KernelBackend& kernels,
                                      const std::optional<Device>& fallbacks_on) {
  if (program.unoptimized_graph() == nullptr) return nullptr;
  const c10::InferenceMode no_autograd;
  ir::Graph graph = *program.unoptimized_graph();
  functionalize(graph);
  move_to(graph, fallbacks_on.value_or(Device{}));
  merge_layers(graph);
  lower_precision(graph, kernels.activation_type() == plan::Type::f16 ? Precision::fp16 : Precision::fp32, true);
  const Target& target = program.target();
  return std::make_unique<Lowerer>(std::move(graph),
                                   PictureInput{target.input, target.preprocessing.grey, target.least_batch}, kernels,
                                   make_libtorch_backend(fallbacks_on));
}

}  // namespace gsttorch
