#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/passes/dead_code_elimination.h>
#include <torch/csrc/jit/runtime/interpreter.h>
#include <torch/csrc/jit/serialization/import.h>

#include <mutex>

#include "engine/backends/libtorch/graph_passes.hpp"
#include "engine/backends/libtorch/program.hpp"
#include "engine/core/text.hpp"
#include "engine/model/torchscript/inner_selection.hpp"
#include "engine/model/torchscript/torchvision.hpp"

namespace gsttorch {
namespace {

namespace jit = torch::jit;

template <class Use>
auto with_module(const std::filesystem::path& file, const Use& use) {
  try {
    const TorchvisionNames borrowed;
    // The CPU takes a file whatever device it was traced on.
    return use(jit::load(file.string(), at::kCPU));
  } catch (const std::exception& problem) {
    refuse_missing_operator(file, problem.what());
    throw Error(Error::Kind::bad_file,
                concat("LibTorch cannot load ", file, ": ", cause_of(problem),
                       ". Export it again, as in: yolo export model=MODEL.pt format=torchscript"),
                problem.what());
  }
}

struct Loaded {
  jit::Module module;
  std::int64_t most_boxes = 0;  // Freezing drops the attribute that tells.
};

Loaded frozen(jit::Module module) {
  const std::int64_t boxes = most_boxes(module);
  module.eval();
  for (at::Tensor tensor : module.parameters()) tensor.set_requires_grad(false);
  module = jit::freeze(module);
  use_own_operators(*module.get_method("forward").graph());
  return {module, boxes};
}

// Runs on the plain interpreter. The profiling executor would compile kernels during some later frame, and
// change the results as it did so.
class TorchScriptProgram final : public Program {
 public:
  TorchScriptProgram(const std::filesystem::path& file, const Loaded& loaded, const Target& target)
      : Program(target),
        module_(loaded.module),
        most_boxes_(loaded.most_boxes),
        graph_(module_.get_method("forward").graph()),
        takes_list_(takes_list(module_)),
        keeps_state_(keeps_state(*graph_)),
        selection_(open_selection(*graph_)) {
    fill_default_arguments(file);
    drop_warnings(*graph_);
    // Only a model that is loaded to be compared with is planned. Any other would hold its weights twice.
    if (!target.device.gpu && !target.optimize && !takes_list_ && !keeps_state_) as_in_file_ = graph_->copy();
    try {
      module_.to(torch_device(target.device));  // State that the model changes as it runs was not frozen.
      move_to(*graph_, torch_device(target.device));
      lower_precision(*graph_, torch_type(target.precision), target.channels_last);
      if (target.optimize) fuse();
      steer_convolutions(*graph_);
      jit::EliminateDeadCode(graph_);
      code_ = jit::Code(graph_, "detector");
    } catch (const std::exception& problem) {
      fail_run(target, problem);
    }
  }

  bool is_reentrant() const override { return !keeps_state_; }
  bool is_stateful() const override { return keeps_state_; }
  std::optional<GraphSelection> selection() const override { return selection_; }

  std::optional<TorchScriptGraph> copy_of_graph() const override {
    if (!as_in_file_) return std::nullopt;
    TorchScriptGraph copy{as_in_file_->copy(), {module_._ivalue(), {}}};
    copy.inputs.insert(copy.inputs.end(), further_inputs_.begin(), further_inputs_.end());
    return copy;
  }

 private:
  void fill_default_arguments(const std::filesystem::path& file) {
    const std::vector<c10::Argument>& arguments = module_.get_method("forward").function().getSchema().arguments();
    bool fits = takes_list_ || (arguments.size() >= 2 && arguments[1].type()->kind() == c10::TypeKind::TensorType);
    for (std::size_t i = 2; i < arguments.size(); ++i) {
      const std::optional<c10::IValue>& value = arguments[i].default_value();
      fits = fits && value.has_value();
      further_inputs_.push_back(value.value_or(c10::IValue()));
    }
    if (!fits) {
      throw Error(
          Error::Kind::bad_file,
          concat("The model ", file, " does not take one batch of images. Trace it on a [1,3,H,W] tensor alone."));
    }
  }

  void fuse() {
    if (target().device.gpu) {
      fuse_for_gpu(*graph_);
      return;
    }
    run_for(target().device, [&] {
      const auto run_once = [&] {
        return interpret(jit::Code(graph_, "sizes"), as_model_takes_it(made_up_picture(target(), 0), target()));
      };
      std::ranges::copy(fuse_for_cpu(*graph_, run_once), std::back_inserter(further_inputs_));
    });
  }

  jit::Stack interpret(const jit::Code& code, const at::Tensor& images) const {
    std::unique_lock lock(state_mutex_, std::defer_lock);
    if (keeps_state_) lock.lock();
    jit::Stack stack{module_._ivalue(), takes_list_ ? c10::IValue(images.unbind()) : c10::IValue(images)};
    stack.insert(stack.end(), further_inputs_.begin(), further_inputs_.end());
    jit::InterpreterState(code).run(stack);
    return stack;
  }

  std::vector<at::Tensor> forward(const at::Tensor& images) const override {
    const c10::IValue result = interpret(code_, images).at(0);
    if (const std::optional<at::Tensor> rows = as_rows(result, most_boxes_)) return {*rows};
    return outputs_in(result);
  }

  jit::Module module_;
  std::int64_t most_boxes_;
  std::shared_ptr<Graph> graph_;
  std::shared_ptr<Graph> as_in_file_;
  bool takes_list_;
  bool keeps_state_;
  GraphSelection selection_;
  mutable std::mutex state_mutex_;
  std::vector<c10::IValue> further_inputs_;
  jit::Code code_;
};

}  // namespace

Description describe_script(const std::filesystem::path& file) {
  return with_module(file, [](const jit::Module& module) {
    return takes_list(module) ? describe_torchvision(module) : Description{};
  });
}

std::shared_ptr<const Program> load_torchscript(const std::filesystem::path& file, const Target& target) {
  return std::make_shared<TorchScriptProgram>(file, with_module(file, frozen), target);
}

}  // namespace gsttorch
