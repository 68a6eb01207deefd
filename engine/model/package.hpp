// What an AOTInductor package was compiled for. Its code checks none of this, and crashes where it does not hold.
#pragma once

#include <array>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>

#include "engine/core/frame.hpp"
#include "engine/core/precision.hpp"
#include "engine/device/device.hpp"

namespace gsttorch {

class Archive;

struct PackageInput {
  struct Bounds {
    int min = 1;
    int max = std::numeric_limits<int>::max();
    bool is_fixed() const { return min == max; }
  };
  Precision precision = Precision::fp32;
  Bounds batch;
  Bounds height;
  Bounds width;
  int channels = 0;
  bool channels_last = false;

  bool takes(Size size) const;
  Size nearest(Size size) const;
};

struct Package {
  std::string name;  // Of the model within it.
  PackageInput input;
  std::string device;        // "cpu", "cuda" or another.
  std::string machine;       // As uname has it. This and the rest are empty or 0 if it does not say.
  std::string instructions;  // Such as "AVX512 AVX512_VNNI".
  int capability = 0;
  bool has_ptx = false;  // So later GPUs can run it too.
};

// Nothing if the archive is not a package. Throws Error.
std::optional<Package> read_package(const Archive& archive, const std::filesystem::path& path);

// From the source of a package's wrapper. Nothing unless it takes one batch of floating-point pictures.
std::optional<PackageInput> read_package_input(const std::string& source);

// Throws Error unless the package can run on that device, and at that precision if one is given.
void require_usable_package(const std::filesystem::path& path, const Package& package, const Device& device,
                            std::optional<Precision> precision);

// How to make a package that runs there.
std::string package_remedy(const Device& device);

}  // namespace gsttorch
