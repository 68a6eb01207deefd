#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "engine/inference/inference_device.hpp"
#include "engine/inference/worker.hpp"

namespace gsttorch {

// One copy of a model with its scheduler and workers, which any number of streams share. Thread-safe.
class SharedModel {
 public:
  struct Readiness {
    int batch = 0;  // The largest size that it runs.
    bool graphs = false;
    std::vector<std::string> warnings;
  };
  using DeviceFactory = std::function<std::unique_ptr<InferenceDevice>(const Model&, const Device&, bool graphs)>;

  // The network may be on the CPU while the other stages are on `device`.
  SharedModel(Model model, const Device& device, bool graphs, const DeviceFactory& make_device = make_inference_device);

  // Warms up for batches of up to `wanted`, or of an automatic size if that is 0. It settles for less if the
  // model or the memory allows no more. Streams that are running go on meanwhile. Throws.
  Readiness prepare(int wanted);

  const Model& model() const { return model_; }
  const Device& device() const { return device_; }
  InferenceDevice& inference_device() { return *inference_device_; }
  Scheduler& scheduler() { return scheduler_; }

 private:
  void grow_unlocked(int wanted);
  void start_workers_unlocked(int batch);

  const Model model_;
  const Device device_;
  const std::unique_ptr<InferenceDevice> inference_device_;
  Scheduler scheduler_;
  std::shared_mutex running_;

  std::mutex mutex_;
  int batch_ = 0;
  int tried_batch_ = 0;
  std::string batch_obstacle_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace gsttorch
