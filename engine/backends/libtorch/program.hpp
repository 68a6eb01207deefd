#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <string>
#include <vector>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/core/error.hpp"

namespace torch::jit {
struct Graph;
}

namespace gsttorch {

// A frozen graph as the file has it, with a value for each input. The second stands for the pictures.
struct TorchScriptGraph {
  std::shared_ptr<torch::jit::Graph> graph;
  std::vector<c10::IValue> inputs;
};

class Program {
 public:
  explicit Program(const Target& target) : target_(target) {}
  virtual ~Program() = default;

  const Target& target() const { return target_; }

  // Whether threads gain from running it side by side.
  virtual bool is_reentrant() const = 0;
  virtual bool is_stateful() const { return false; }
  virtual std::optional<GraphSelection> selection() const { return std::nullopt; }
  // Nothing unless it is TorchScript that takes one tensor and keeps no state.
  virtual std::optional<TorchScriptGraph> copy_of_graph() const { return std::nullopt; }

  // The first `outputs` tensors that the model returns, as contiguous fp32, those of three dimensions first. It works
  // on the calling thread, and in its current stream. Throws whatever LibTorch does.
  std::vector<at::Tensor> run_unchecked(const at::Tensor& images, std::size_t outputs) const;
  // The same, with the outputs held to these shapes for each image, so that no decoder reads past their ends. Throws
  // Error.
  std::vector<at::Tensor> run(const at::Tensor& images, std::span<const Shape> expected) const;

 private:
  virtual std::vector<at::Tensor> forward(const at::Tensor& images) const = 0;

  Target target_;
};

std::shared_ptr<const Program> load_torchscript(const std::filesystem::path& file, const Target& target);
std::shared_ptr<const Program> load_package(const std::filesystem::path& file, const Package& package,
                                            const Target& target, const std::string& pytorch);

// The batch that the model is called with: of its own channels, and padded if it is too small.
at::Tensor as_model_takes_it(const at::Tensor& images, const Target& target);

at::Device torch_device(const Device& device);
at::ScalarType torch_type(Precision precision);

// Uninitialised, channels-last, and of the type that the model is fed.
at::Tensor empty_input(const Target& target, int batch);

// A picture that depends on the seed alone, and leaves the host program's random numbers untouched.
at::Tensor made_up_picture(const Target& target, int seed);

// Runs work(0) to work(count - 1) on LibTorch's own team, inside which operators use one thread each.
void side_by_side(int count, const std::function<void(int)>& work);

// The tensors in what a model returns, those of three dimensions first.
std::vector<at::Tensor> outputs_in(const c10::IValue& returned);

Error changed_shape_error();

// The tensor is contiguous, and in fp32.
PlainTensor plain(const at::Tensor& tensor);

// Throws Error if `message` says that an operator or a class is missing.
void refuse_missing_operator(const std::filesystem::path& file, const std::string& message);

// Throws the Error for a model that threw while it ran. On a first run the likeliest cause is the input's size.
[[noreturn]] void fail_run(
    const Target& target, const std::exception& problem,
    const char* remedy =
        "Set input-size= to the size that it was exported for, width first, or export it with gst-torch-export-model");

template <Space S>
Outputs<S> pointers_to(const std::vector<at::Tensor>& tensors) {
  Outputs<S> pointers;
  for (const at::Tensor& tensor : tensors) pointers.emplace_back(tensor.const_data_ptr<float>());
  return pointers;
}

}  // namespace gsttorch
