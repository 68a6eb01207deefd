#include "engine/model/network.hpp"

#include "engine/backends/libtorch/backend.hpp"

namespace gsttorch {
namespace {

class ProgramNetwork final : public Network {
 public:
  ProgramNetwork(std::shared_ptr<const Program> program, NetworkInfo info)
      : Network(std::move(info)), program_(std::move(program)) {}

  bool runs_images_singly() const override { return runs_pictures_singly(*program_); }
  bool has_state() const override { return keeps_state(*program_); }

  BatchEnds run_samples(int first_image, int batch) const override {
    return try_batch(*program_, first_image, batch, output_shapes());
  }

  std::unique_ptr<HostRunner> make_cpu_runner(std::span<const int> sizes) const override {
    return make_host_runner(program_, sizes, output_shapes());
  }

  std::unique_ptr<DeviceRunner> make_gpu_runner(std::span<const int> sizes, StreamHandle stream,
                                                bool graphs) const override {
    return make_device_runner(program_, sizes, output_shapes(), stream, graphs);
  }

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace

Size Network::input_size() const {
  return {static_cast<int>(info_.input.shape[3]), static_cast<int>(info_.input.shape[2])};
}

std::vector<Shape> Network::output_shapes() const {
  std::vector<Shape> shapes;
  shapes.reserve(info_.outputs.size());
  for (const TensorInfo& output : info_.outputs) shapes.push_back(output.shape);
  return shapes;
}

std::shared_ptr<const Network> make_program_network(std::shared_ptr<const Program> program, NetworkInfo info) {
  return std::make_shared<ProgramNetwork>(std::move(program), std::move(info));
}

}  // namespace gsttorch
