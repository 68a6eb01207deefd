// Finds or loads the detector that an element asks for.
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
  SharedModel::Readiness readiness;  // Its warnings include a GPU that was passed over.
  std::string device_reason;         // Why the model is not on a GPU, unless the CPU was asked for.
};

// Requests that come to the same file, device and options share a detector for as long as any holds it. A file that
// has been rewritten is another file. Thread-safe; loads take turns. Throws.
ModelLease acquire_model(const ModelRequest& request);

}  // namespace gsttorch
