// Driver API functions are looked up at run time, so that the plugin loads on machines without a driver.
#pragma once

#include <cuda.h>

#include "cuda/check.hpp"

namespace gsttorch::cuda {

template <class Function>
Function* driver_function(const char* name) {
  constexpr unsigned kInterfaceVersion = 12000;
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, kInterfaceVersion, cudaEnableDefault), "opening the driver");
  if (address == nullptr) throw Failure(std::string("The NVIDIA driver lacks ") + name + ". Update the driver.");
  return reinterpret_cast<Function*>(address);
}

// The runtime API and the driver API use the same error numbers.
inline void check_driver(CUresult status, const char* doing) {
  check(static_cast<cudaError_t>(status), doing);
}

}  // namespace gsttorch::cuda
