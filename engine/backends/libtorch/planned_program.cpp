// Runs a plan for the CPU on LibTorch's threads.
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include <mutex>

#include "engine/backends/cpu/executor.hpp"
#include "engine/backends/cpu/support.hpp"
#include "engine/backends/libtorch/planning.hpp"
#include "engine/backends/libtorch/program.hpp"

namespace gsttorch {
namespace {

class PlannedProgram final : public Program {
 public:
  PlannedProgram(const Target& target, Lowered lowered)
      : Program(target),
        shapes_(output_shapes(lowered.graph)),
        executor_(plan::compile(std::move(lowered.graph), plan::cpu_backend()), lowered.fallbacks) {}

  bool is_reentrant() const override { return true; }

 private:
  static std::vector<Shape> output_shapes(const plan::Graph& graph) {
    std::vector<Shape> shapes;
    shapes.reserve(graph.outputs.size());
    for (const plan::Id output : graph.outputs) shapes.push_back(graph[output].shape);
    return shapes;
  }

  std::vector<c10::IValue> forward(const at::Tensor& images) const override {
    const std::int64_t at_once = target().least_batch;
    if (images.size(0) % at_once != 0) throw changed_shape_error();
    // A plan takes three channels even if it reads one.
    const at::Tensor pictures = images.expand({-1, 3, -1, -1}).contiguous(at::MemoryFormat::ChannelsLast);
    std::vector<at::Tensor> outputs;
    for (Shape shape : shapes_) {
      shape[0] = images.size(0);
      outputs.push_back(at::empty(shape, at::kFloat));
    }
    plan::cpu::Workspace workspace = take_workspace();
    workspace.threads.use(at::in_parallel_region() ? 1 : at::get_num_threads(), parallel_for);
    for (std::int64_t first = 0; first < images.size(0); first += at_once) {
      std::vector<float*> starts;
      starts.reserve(outputs.size());
      for (const at::Tensor& output : outputs) starts.push_back(output.data_ptr<float>() + first * output.stride(0));
      executor_.run(pictures.const_data_ptr<float>() + first * pictures.stride(0), starts, workspace);
    }
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(workspace));
    return {outputs.begin(), outputs.end()};
  }

  plan::cpu::Workspace take_workspace() const {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return executor_.make_workspace();
    }
    plan::cpu::Workspace workspace = std::move(idle_.back());
    idle_.pop_back();
    return workspace;
  }

  std::vector<Shape> shapes_;
  plan::cpu::Executor executor_;
  mutable std::mutex mutex_;
  mutable std::vector<plan::cpu::Workspace> idle_;  // As many as have ever run at once.
};

}  // namespace

std::shared_ptr<const Program> make_planned_program(const Program& reference, Lowered lowered) {
  return std::make_shared<PlannedProgram>(reference.target(), std::move(lowered));
}

}  // namespace gsttorch
