// The operators that a plan leaves to LibTorch, gathered into graphs of their own.
#pragma once

#include <torch/csrc/jit/runtime/interpreter.h>

#include <unordered_map>

#include "engine/backends/libtorch/graph_passes.hpp"
#include "engine/compiler/plan.hpp"

namespace gsttorch {

// Operators join the open fallback subgraph. It is closed, and takes its place in the plan, only once the plan needs
// one of its results. Values pass from one fallback subgraph to another through numbered slots.
class TorchFallbacks final : public plan::FallbackRunner {
 public:
  TorchFallbacks(plan::Graph& plan, at::Device device) : plan_(&plan), device_(device) {}

  // For the lowering. The first three give a value of the open fallback subgraph.
  Value* take(const c10::IValue& constant, const c10::TypePtr& type);
  Value* take(plan::Id planned);
  Value* take(Value* earlier);
  Graph& open();
  // These bring a fallback subgraph's result into the plan. The second takes the outputs from what the model returns.
  plan::Id fetch(Value* result, const Shape& shape, plan::Type type);
  std::vector<plan::Id> fetch_outputs(Value* returned, const std::vector<Shape>& shapes);
  // Ends the lowering.
  void compile();
  bool empty() const { return fallbacks_.empty(); }

  void run(int index, std::span<const plan::Bound> inputs) override;
  void fetch(int slot, const plan::Bound& into) override;
  void release() override { slots_ = constants_; }
  std::unique_ptr<plan::FallbackRunner> copy() const override { return std::make_unique<TorchFallbacks>(*this); }

 private:
  static constexpr int kFromPlan = -1;

  struct FallbackSubgraph {
    std::shared_ptr<Graph> graph = std::make_shared<Graph>();
    std::vector<int> inputs;  // Slots, or kFromPlan.
    std::vector<int> outputs;
    std::vector<plan::Id> planned;
    std::unordered_map<plan::Id, Value*> taken;
    bool closed = false;
    torch::jit::Code code;
  };

  int add_slot(const c10::IValue& constant = {});
  Value* read_slot(int slot, const c10::TypePtr& type);
  int slot_of(Value* result);
  void close();
  at::Tensor tensor_at(const plan::Bound& bound) const;

  plan::Graph* plan_;  // While lowering.
  at::Device device_;
  std::vector<FallbackSubgraph> fallbacks_;
  std::unordered_map<Value*, int> slot_by_result_;
  std::vector<c10::IValue> constants_;
  std::vector<c10::IValue> slots_;
  int returned_slot_ = -1;  // The outputs have the slots after it.
};

}  // namespace gsttorch
