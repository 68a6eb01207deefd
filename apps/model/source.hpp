// Reads the MODEL argument, without opening a file or asking the network.
#pragma once

#include <cstdint>
#include <string>

namespace gsttorch::app {

struct ModelSource {
  enum class Kind : std::uint8_t { path, hub, library };  // A library is torchvision or timm.

  Kind kind = Kind::path;
  std::string name;  // As the exporter takes it.
};

// Whatever could be a mistyped path counts as a path, so that it is never sent to the hub. It throws an Error for an
// address, and for a name that the hub cannot have.
ModelSource parse_model_source(const std::string& argument);

}  // namespace gsttorch::app
