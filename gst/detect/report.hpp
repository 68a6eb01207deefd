// What torchdetect tells an application about itself.
#pragma once

#include <gst/gst.h>

#include <mutex>

#include "engine/inference/frame_stats.hpp"
#include "engine/inference/registry.hpp"

namespace gsttorch {

// It holds no model, so it can be kept after the element has stopped. Thread-safe.
class Report {
 public:
  // Takes note of the model in use. The counts go on.
  void describe(const std::string& file, const ModelLease& grant);

  FrameStats& frames() { return frames_; }

  // One sentence on what runs where.
  std::string summary() const;
  // The value of the `stats` property. The caller owns it.
  GstStructure* stats(GstElement* element) const;

 private:
  mutable std::mutex mutex_;
  std::string model_;
  std::string device_;
  std::string model_device_;
  std::string device_reason_;
  std::string precision_;
  std::string layout_;
  std::string input_size_;
  int batch_size_ = 0;
  bool graphs_ = false;
  Coverage coverage_;
  FrameStats frames_;
};

}  // namespace gsttorch
