#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "gst/base/inference/pending_frame.hpp"

namespace gsttorch {

// Keeps frames mapped that were pushed without their results, since a batch may still be reading them. Thread-safe.
class LateFrames {
 public:
  void keep(std::unique_ptr<PendingFrame> frame) {
    const std::scoped_lock lock(mutex_);
    frames_.push_back(std::move(frame));
  }

  void release_finished() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(frames_, [](const auto& frame) { return !frame->inference || !frame->inference->is_running(); });
  }

  // Waits for their batches.
  void release_all() {
    const std::scoped_lock lock(mutex_);
    frames_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<PendingFrame>> frames_;
};

}  // namespace gsttorch
