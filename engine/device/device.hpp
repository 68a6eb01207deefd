// Which processor runs a detector.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gsttorch {

struct Device {
  std::optional<int> gpu;  // Nothing for the CPU.
  bool operator==(const Device&) const = default;

  // "cpu" or "cuda:N".
  std::string name() const;
};

// Nothing stands for "auto". Throws Error.
std::optional<Device> parse_device(std::string_view text);

struct GpuInventory {
  int count = 0;
  std::string obstacle;        // Why the count is zero.
  bool hardware_seen = false;  // The machine has an NVIDIA GPU, whether or not we can use it.
};

// Starts the driver, if there is one.
const GpuInventory& gpu_inventory();

struct DeviceChoice {
  Device device;
  std::string reason;  // Why "auto" came to the CPU.
  bool passed_over_gpu = false;
};

// Throws Error if a GPU that was asked for is not there.
DeviceChoice choose_device(const std::optional<Device>& wanted, const GpuInventory& gpus);

}  // namespace gsttorch
