#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "engine/inference/job.hpp"

namespace gsttorch {

// Makes frames readable by lanes, on the streams' own threads and without waiting for the GPU. Its slots are reused,
// so it stops allocating once it has as many as are ever under way. Thread-safe, and outlives what it returns. Its
// context must be current for every call, and when it is destroyed.
class GpuIntake {
 public:
  // Copies the frame to page-locked memory and starts its upload, which overlaps with the batches that are running.
  // If the GPU has no room for it, it is read from there.
  JobSource upload(const HostFrame& frame);
  // Leaves the frame where it is.
  JobSource follow(const DeviceFrame& frame, StreamHandle producer);

 private:
  struct Slot {
    cuda::Mirror<std::uint8_t> bytes;
    cuda::Event ready;
  };

  std::shared_ptr<Slot> lease(std::size_t bytes);

  cuda::Stream stream_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Slot>> idle_;
};

}  // namespace gsttorch
