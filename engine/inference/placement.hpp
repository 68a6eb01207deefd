#pragma once

#include <memory>
#include <vector>

#include "engine/inference/lane.hpp"
#include "engine/model/model.hpp"

namespace gsttorch {

// Where a detector's stages run. Thread-safe.
class Placement {
 public:
  virtual ~Placement() = default;

  virtual int lanes() const = 0;
  virtual int automatic_batch() const = 0;
  // The sizes at which batches of up to `largest` are run, ascending.
  virtual std::vector<int> run_sizes(int largest) const = 0;
  virtual std::unique_ptr<Lane> make_lane(std::span<const int> sizes) = 0;

  // The frame must stay as it is until its job has ended.
  virtual JobSource admit(const HostFrame& frame) = 0;
  // For a frame in the primary context of the placement's GPU, which `producer` may still be writing.
  virtual JobSource admit(const DeviceFrame& frame, StreamHandle producer) = 0;
};

// The model must outlive these.
std::unique_ptr<Placement> place_on_cpu(const Model& model);
// If the model was loaded on the CPU it runs there, and the other stages on the GPU.
std::unique_ptr<Placement> place_on_gpu(const Model& model, int gpu, bool graphs);

// A picture for each thread.
int automatic_cpu_batch();
// A model on the CPU needs no padding.
std::vector<int> every_size(int largest);

}  // namespace gsttorch
