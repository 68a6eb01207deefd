#include "cuda/health.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "cuda/check.hpp"

namespace gsttorch::cuda {
namespace {

// NVML needs no CUDA context. It is loaded with dlopen, so that the plugin also loads without a driver.
std::optional<std::size_t> free_memory_from_nvml(int device) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  std::array<char, 32> bus{};
  if (library == nullptr || cudaDeviceGetPCIBusId(bus.data(), bus.size(), device) != cudaSuccess) return std::nullopt;
  const auto succeeds = [&](const char* name, auto... arguments) {
    const auto function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(library, name));
    return function != nullptr && function(arguments...) == 0;
  };
  if (!succeeds("nvmlInit_v2")) return std::nullopt;
  void* handle = nullptr;
  struct {
    std::uint64_t total, free, used;
  } memory{};
  const bool known = succeeds("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &handle) &&
                     succeeds("nvmlDeviceGetMemoryInfo", handle, &memory);
  succeeds("nvmlShutdown");
  return known ? std::optional<std::size_t>(memory.free) : std::nullopt;
}

bool is_sticky(cudaError_t status) {
  constexpr std::array kSticky{cudaErrorIllegalAddress,      cudaErrorLaunchTimeout,      cudaErrorAssert,
                               cudaErrorHardwareStackError,  cudaErrorIllegalInstruction, cudaErrorMisalignedAddress,
                               cudaErrorInvalidAddressSpace, cudaErrorInvalidPc,          cudaErrorLaunchFailure,
                               cudaErrorECCUncorrectable,    cudaErrorContextIsDestroyed};
  return std::ranges::count(kSticky, status) > 0;
}

}  // namespace

std::optional<std::size_t> free_memory(int device) noexcept {
  try {
    const ContextScope scope(primary_context(device));
    std::size_t free = 0;
    std::size_t total = 0;
    if (cudaMemGetInfo(&free, &total) == cudaSuccess) return free;
    static_cast<void>(cudaGetLastError());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): NVML is asked instead.
  }
  return free_memory_from_nvml(device);
}

const char* sticky_error(int device) noexcept {
  try {
    const ContextScope scope(primary_context(device));
    // A query of the default stream would invalidate another thread's graph capture, so this uses a new stream.
    const cudaError_t status = cudaStreamQuery(Stream().get());
    static_cast<void>(cudaGetLastError());
    return is_sticky(status) ? cudaGetErrorString(status) : nullptr;
  } catch (const Failure& failure) {
    const auto status = static_cast<cudaError_t>(failure.status());
    return is_sticky(status) ? cudaGetErrorString(status) : nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace gsttorch::cuda
