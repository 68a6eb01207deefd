#include <c10/util/strides.h>
#include <dlfcn.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/version.h>

#include <mutex>

#include "engine/backends/libtorch/program.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

// A package names libtorch.so, which we do not link, and looks for it only where it lay when the package was built.
void load_libtorch() {
  Dl_info ours{};
  if (dladdr(reinterpret_cast<void*>(&c10::DeviceTypeName), &ours) == 0) return;
  const std::filesystem::path library = std::filesystem::path(ours.dli_fname).replace_filename("libtorch.so");
  dlopen(library.c_str(), RTLD_LAZY);  // It stays loaded. If it fails, loading the package will say so.
}

class PackageProgram final : public Program {
 public:
  // Single-threaded, the package neither records events nor waits for them, so a CUDA graph can hold it.
  PackageProgram(const std::filesystem::path& file, const Package& package, const Target& target)
      : Program(target),
        order_(package.input.channels_last ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous),
        loader_(file.string(), package.name, true, 1, torch_device(target.device).index()) {}

  // Its kernels may count on the whole thread pool.
  bool is_reentrant() const override { return false; }

 private:
  std::vector<c10::IValue> forward(const at::Tensor& images) const override {
    const at::Tensor dense = images.to(torch_type(target().precision)).contiguous(order_);
    // Even the stride of a single grey channel matters: convolutions take their output's order from it.
    const at::Tensor input =
        dense.as_strided(dense.sizes(), order_ == at::MemoryFormat::ChannelsLast
                                            ? c10::get_channels_last_strides_2d(dense.sizes())
                                            : at::IntArrayRef(c10::contiguous_strides(dense.sizes())).vec());
    const std::scoped_lock lock(mutex_);
    const std::vector<at::Tensor> outputs = loader_.run({input});
    return {outputs.begin(), outputs.end()};
  }

  at::MemoryFormat order_;
  mutable std::mutex mutex_;
  mutable torch::inductor::AOTIModelPackageLoader loader_;
};

Error load_failure(const std::filesystem::path& file, const Target& target, const std::string& pytorch,
                   const std::exception& problem) {
  refuse_missing_operator(file, problem.what());
  const std::string cause = cause_of(problem);
  const auto says = [&](const char* text) { return cause.find(text) != std::string::npos; };
  if (says("undefined symbol") || says("not found (required by") || says("cannot open shared object")) {
    return {
        Error::Kind::bad_file,
        concat("The package ", file, " was built with another PyTorch", pytorch.empty() ? "" : " (" + pytorch + ')',
               " or system, and does not load with LibTorch " TORCH_VERSION " here. ", package_remedy(target.device)),
        cause};
  }
  if (target.device.gpu && says("out of memory")) fail_run(target, problem);
  return {Error::Kind::bad_file,
          concat("LibTorch cannot load the package ", file, ": ", cause,
                 ". It needs room in the temporary folder, and leave to run code from there. Or else: ",
                 package_remedy(target.device)),
          problem.what()};
}

}  // namespace

std::shared_ptr<const Program> load_package(const std::filesystem::path& file, const Package& package,
                                            const Target& target, const std::string& pytorch) {
  load_libtorch();
  try {
    return std::make_shared<PackageProgram>(file, package, target);
  } catch (const std::exception& problem) {
    throw load_failure(file, target, pytorch, problem);
  }
}

}  // namespace gsttorch
