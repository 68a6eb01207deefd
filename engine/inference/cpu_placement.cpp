#include <numeric>
#include <stdexcept>

#include "engine/inference/cpu_letterbox.hpp"
#include "engine/inference/placement.hpp"

namespace gsttorch {
namespace {

class CpuPreprocessor final : public Preprocessor<Space::host> {
 public:
  explicit CpuPreprocessor(const Model& model) : model_(model) {}

  void fill(const HostRunner& runner, Jobs jobs) override {
    HostPointer<float> image(static_cast<float*>(runner.input().get()));
    for (const Job* job : jobs) {
      letterbox_on_cpu(std::get<HostFrame>(job->source.frame), job->letterbox, model_.preprocessing.normalisation,
                       model_.input, image);
      image = image + std::ptrdiff_t{3} * model_.input.width * model_.input.height;
    }
  }

 private:
  const Model& model_;
};

class CpuDecoder final : public Decoder<Space::host> {
 public:
  void decode(const Head<Space::host>& head, Jobs jobs) override {
    for (int i = 0; i < std::ssize(jobs); ++i) jobs[i]->selected = select_on_cpu(head, i, *jobs[i]->filter);
  }
};

class CpuLane final : public Lane {
 public:
  CpuLane(const Model& model, std::span<const int> sizes)
      : stages_{std::make_unique<CpuPreprocessor>(model), make_host_runner(model.program, sizes, model.output_shapes),
                std::make_unique<CpuDecoder>(), model.head} {}

  void run(Jobs jobs, int run_size) override { stages_.run(jobs, run_size); }
  bool replays_graphs() const override { return false; }
  std::string graph_obstacle() const override { return {}; }

 private:
  Stages<Space::host> stages_;
};

class CpuPlacement final : public Placement {
 public:
  explicit CpuPlacement(const Model& model) : model_(model) {}

  int lanes() const override { return 1; }
  int automatic_batch() const override { return automatic_cpu_batch(); }
  std::vector<int> run_sizes(int largest) const override { return every_size(largest); }
  std::unique_ptr<Lane> make_lane(std::span<const int> sizes) override {
    return std::make_unique<CpuLane>(model_, sizes);
  }

  JobSource admit(const HostFrame& frame) override { return {frame, nullptr, nullptr}; }
  JobSource admit(const DeviceFrame& /*frame*/, StreamHandle /*producer*/) override {
    throw std::logic_error("A detector on the CPU was handed GPU memory");
  }

 private:
  const Model& model_;
};

}  // namespace

std::unique_ptr<Placement> place_on_cpu(const Model& model) {
  return std::make_unique<CpuPlacement>(model);
}

int automatic_cpu_batch() {
  constexpr int kMost = 32;
  return std::min(cpu_model_threads(), kMost);
}

std::vector<int> every_size(int largest) {
  std::vector<int> sizes(largest);
  std::iota(sizes.begin(), sizes.end(), 1);
  return sizes;
}

}  // namespace gsttorch
