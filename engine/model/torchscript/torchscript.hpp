// The front end for TorchScript files. This header needs none of LibTorch's. Both functions throw Error.
#pragma once

#include <filesystem>
#include <memory>

#include "engine/backends/libtorch/backend.hpp"
#include "engine/model/description.hpp"

namespace gsttorch {

// Loads a scripted module to see whether it is one of torchvision's detectors, and if so which input it takes.
Description describe_script(const std::filesystem::path& file);

// Loads and freezes the module, imports its graph, and prepares that for the target.
std::shared_ptr<const Program> load_torchscript(const std::filesystem::path& file, const Target& target);

}  // namespace gsttorch
