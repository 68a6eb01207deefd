#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/inference/batch_executor.hpp"
#include "engine/model/model.hpp"

namespace gsttorch {

// The CPU or a GPU, set up to run one model's batches. Thread-safe.
class InferenceDevice {
 public:
  virtual ~InferenceDevice() = default;

  virtual int worker_count() const = 0;
  virtual int automatic_batch() const = 0;
  // The sizes at which batches of up to `largest` are run, ascending.
  virtual std::vector<int> run_sizes(int largest) const = 0;
  virtual std::unique_ptr<BatchExecutor> make_executor(std::span<const int> sizes) = 0;

  // Makes a frame readable by the executors, with an upload if it needs one. The frame must stay unchanged until its
  // job has ended.
  virtual JobSource import_frame(const HostFrame& frame) = 0;
  // The same for a frame in the primary context of this GPU, which `producer` may still be writing.
  virtual JobSource import_frame(const DeviceFrame& frame, StreamHandle producer) = 0;
};

// If `device` is a GPU and the model was loaded for the CPU, the network runs on the CPU and the other stages on the
// GPU. The model must outlive the result.
std::unique_ptr<InferenceDevice> make_inference_device(const Model& model, const Device& device, bool graphs);

// The parts of that.
std::unique_ptr<InferenceDevice> make_cpu_device(const Model& model);
std::unique_ptr<InferenceDevice> make_gpu_device(const Model& model, int gpu, bool graphs);

// One image for each thread.
int automatic_cpu_batch();
// 1 to `largest`, since a network on the CPU needs no padding.
std::vector<int> every_size(int largest);

}  // namespace gsttorch
