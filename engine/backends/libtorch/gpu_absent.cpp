// Takes the place of gpu_runner.cpp where LibTorch has no CUDA.
#include "engine/backends/cuda/graph_runner.hpp"
#include "engine/backends/libtorch/program.hpp"
#include "engine/core/error.hpp"

namespace gsttorch {

std::string gpu_model_obstacle() {
  return "this plugin was built against a LibTorch without CUDA";
}

void launch_bias_activation(const at::Tensor& /*values*/, const at::Tensor& /*bias*/, Activation /*activation*/) {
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
