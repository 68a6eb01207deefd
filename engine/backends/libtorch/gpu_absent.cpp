// Takes the place of gpu_runner.cpp and gpu_fusion.cpp where LibTorch has no CUDA.
#include "engine/backends/cuda/graph_runner.hpp"
#include "engine/backends/libtorch/backend.hpp"
#include "engine/core/error.hpp"

namespace torch::jit {
struct Graph;
}

namespace gsttorch {

std::string gpu_model_obstacle() {
  return "this plugin was built against a LibTorch without CUDA";
}

void fuse_for_gpu(torch::jit::Graph& /*graph*/) {  // NOLINT(misc-use-internal-linkage): its header is slow to compile.
  throw Error(Error::Kind::device, gpu_model_obstacle());
}

std::unique_ptr<StreamContext> make_torch_stream_context(const Target& /*target*/, StreamHandle /*stream*/) {
  throw Error(Error::Kind::device, gpu_model_obstacle());
}

std::unique_ptr<DeviceRunner> make_device_runner(const std::shared_ptr<const Program>& /*program*/,
                                                 std::span<const int> /*sizes*/, const std::vector<Shape>& /*shapes*/,
                                                 StreamHandle /*stream*/, bool /*graphs*/) {
  throw Error(Error::Kind::device, gpu_model_obstacle());
}

}  // namespace gsttorch
