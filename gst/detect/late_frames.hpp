#pragma once

#include <mutex>
#include <vector>

#include "gst/detect/fifo.hpp"

namespace gsttorch {

// Frames that have left without their results, and that a batch may still be reading. Thread-safe.
class LateFrames {
 public:
  void keep(std::unique_ptr<PendingFrame> frame) {
    const std::scoped_lock lock(mutex_);
    frames_.push_back(std::move(frame));
  }

  void release_unread() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(frames_, [](const auto& frame) { return !frame->ticket->is_running(); });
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
