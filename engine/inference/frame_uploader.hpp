#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "engine/inference/job.hpp"

namespace gsttorch {

// Makes frames readable by the workers, on the streams' own threads and without waiting for the GPU. Its buffers are
// reused, so it stops allocating once it has as many as are ever in flight. Thread-safe, and outlives what it returns.
// Its context must be current for every call, and when it is destroyed.
class FrameUploader {
 public:
  // Copies the frame to page-locked memory and starts its upload, which overlaps with the batches that are running.
  // If the GPU has no room for it, the kernel reads the page-locked copy.
  JobSource upload(const HostFrame& frame);
  // Leaves the frame where it is, and records when `producer` has written it.
  JobSource borrow(const DeviceFrame& frame, StreamHandle producer);

 private:
  struct StagingBuffer {
    cuda::Mirror<std::uint8_t> bytes;
    cuda::Event ready;
  };

  std::shared_ptr<StagingBuffer> lease(std::size_t bytes);

  cuda::Stream stream_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<StagingBuffer>> idle_;
};

}  // namespace gsttorch
