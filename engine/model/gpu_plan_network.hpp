#pragma once

#include <memory>
#include <stdexcept>
#include <utility>

#include "engine/backends/cuda/planned_network.hpp"
#include "engine/device/gpu_fault.hpp"
#include "engine/model/network.hpp"

namespace gsttorch {

// A network that runs on a GPU as a plan.
class GpuPlanNetwork final : public Network {
 public:
  GpuPlanNetwork(std::shared_ptr<const PlannedNetwork> plans, NetworkInfo info)
      : Network(std::move(info)), plans_(std::move(plans)) {}

  const PlannedNetwork& plans() const { return *plans_; }

  bool runs_images_singly() const override { return false; }
  bool has_state() const override { return false; }

  BatchEnds run_samples(int first_image, int batch) const override {
    return explaining_faults(device().gpu.value_or(0), [&] { return plans_->try_batch(first_image, batch); });
  }

  std::unique_ptr<HostRunner> make_cpu_runner(std::span<const int> /*sizes*/) const override {
    throw std::logic_error("A plan for a GPU was asked to run on the CPU");
  }

  std::unique_ptr<DeviceRunner> make_gpu_runner(std::span<const int> sizes, StreamHandle stream,
                                                bool graphs) const override {
    return plans_->make_runner(sizes, stream, graphs);
  }

 private:
  std::shared_ptr<const PlannedNetwork> plans_;
};

}  // namespace gsttorch
