#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include "engine/backends/libtorch/program.hpp"

namespace gsttorch {
namespace {

class CpuRunner final : public HostRunner {
 public:
  CpuRunner(std::shared_ptr<const Program> program, int largest_batch, std::vector<Shape> shapes)
      : program_(std::move(program)), shapes_(std::move(shapes)) {
    run_for(Device{}, [&] {
      input_ = empty_input(program_->target(), largest_batch);
      input_.copy_(made_up_picture(program_->target(), 0));
      for (Shape shape : shapes_) {
        shape[0] = largest_batch;
        outputs_.push_back(at::empty(shape, at::kFloat));
      }
    });
    run(1);
    if (largest_batch > 1) run(largest_batch);
  }

  HostPointer<void> input() const override { return HostPointer<void>(input_.data_ptr()); }

  // A picture to a thread beats all threads on each picture, since much of a small model's time is spent between
  // operators. Only pictures that would leave most threads idle take turns.
  Outputs<Space::host> run(int batch) override {
    run_for(Device{}, [&] {
      if (!runs_pictures_singly(*program_)) {
        run_part(0, batch);
        return;
      }
      const int threads = at::get_num_threads();
      const int spare = batch % threads;
      const int beside = 2 * spare > threads ? batch : batch - spare;
      if (beside > 0) side_by_side(beside, [&](int image) { run_part(image, 1); });
      for (int image = beside; image < batch; ++image) run_part(image, 1);
    });
    return pointers_to<Space::host>(outputs_);
  }

 private:
  void run_part(int first, int count) const {
    const c10::InferenceMode on_this_thread;
    const std::vector<at::Tensor> results = program_->run(input_.narrow(0, first, count), shapes_);
    for (std::size_t i = 0; i < results.size(); ++i) outputs_[i].narrow(0, first, count).copy_(results[i]);
  }

  std::shared_ptr<const Program> program_;
  std::vector<Shape> shapes_;
  at::Tensor input_;
  std::vector<at::Tensor> outputs_;
};

}  // namespace

int cpu_model_threads() {
  int threads = 1;
  run_for(Device{}, [&] { threads = at::get_num_threads(); });
  return threads;
}

std::unique_ptr<HostRunner> make_host_runner(const std::shared_ptr<const Program>& program, std::span<const int> sizes,
                                             const std::vector<Shape>& shapes) {
  return std::make_unique<CpuRunner>(program, sizes.back(), shapes);
}

}  // namespace gsttorch
