// The process's loaded models. Streams that ask for the same model share it, and so share its batches.
#pragma once

#include <filesystem>
#include <memory>

#include "engine/inference/shared_model.hpp"

namespace gsttorch {

struct ModelRequest {
  std::filesystem::path file;
  std::optional<Device> device;  // Nothing for the best that works.
  ModelOptions model;
  bool graphs = true;
  int batch = 0;  // 0 for automatic.
};

struct ModelLease {
  std::shared_ptr<SharedModel> shared;
  SharedModel::Readiness readiness;  // Its warnings also say if a GPU could not be used.
  std::string device_reason;         // Why the model is not on a GPU, unless the CPU was asked for.
};

// Requests for the same file, device and options share one model for as long as any lease holds it. A file that has
// been rewritten counts as another file. Thread-safe, and only one model loads at a time. Throws.
ModelLease acquire_model(const ModelRequest& request);

}  // namespace gsttorch
