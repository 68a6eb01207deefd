#include "engine/device/device.hpp"

#include <filesystem>

#include "cuda/runtime.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {

std::string Device::name() const {
  return gpu ? concat("cuda:", *gpu) : "cpu";
}

std::optional<Device> parse_device(std::string_view text) {
  const std::string name = lower_case(trim(text));
  if (name.empty() || name == "auto") return std::nullopt;
  if (name == "cpu") return Device{};
  if (name == "cuda") return Device{0};
  constexpr std::string_view kPrefix = "cuda:";
  if (const auto index = parse_natural(name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0)))
    return Device{index};
  throw Error(Error::Kind::bad_setting,
              concat("device=", text, " is not a device. Use auto, cpu, cuda, or a GPU's number as in cuda:1."));
}

const GpuInventory& gpu_inventory() {
  static const GpuInventory gpus = [] {
    std::error_code ignored;
    const bool hardware_seen = std::filesystem::exists("/dev/nvidiactl", ignored);
#if GSTTORCH_CUDA
    const cuda::Survey survey = cuda::survey();
    return GpuInventory{survey.devices, survey.obstacle, hardware_seen};
#else
    return GpuInventory{0, "this plugin was built without CUDA", hardware_seen};
#endif
  }();
  return gpus;
}

DeviceChoice choose_device(const std::optional<Device>& wanted, const GpuInventory& gpus) {
  if (!wanted) {
    if (gpus.count > 0) return {Device{0}, {}, false};
    return {Device{}, gpus.obstacle, gpus.hardware_seen};
  }
  if (wanted->gpu && *wanted->gpu >= gpus.count) {
    const std::string cause = gpus.count == 0 ? gpus.obstacle : concat("the last GPU is cuda:", gpus.count - 1);
    throw Error(Error::Kind::device,
                concat("Cannot use ", wanted->name(), ": ", cause, ". Set device=auto to use what this machine has."));
  }
  return {*wanted, {}, false};
}

}  // namespace gsttorch
