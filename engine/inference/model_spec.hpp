#pragma once

#include <any>
#include <filesystem>
#include <optional>

#include "engine/inference/stream.hpp"

namespace gsttorch {

// Everything that is needed to load a model for one stream.
struct ModelSpec {
  ModelRequest request;
  std::filesystem::path labels;                  // Empty for the model's own class names.
  std::optional<Clock::duration> batch_timeout;  // Nothing for automatic.
  std::any options;  // For Stream::configure(). A model that they do not suit fails to load.
};

// Settings from which a replacement is loaded. Another thread may change them at any time.
class ModelSource {
 public:
  virtual ~ModelSource() = default;
  // Takes a snapshot. Throws Error if the settings are invalid.
  virtual ModelSpec read() = 0;
  // Whether read() would now ask for another model than it last did.
  virtual bool has_changed() const = 0;
};

}  // namespace gsttorch
