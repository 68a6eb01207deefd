// Lists the values of torchdetect's `device` over which the cameras are spread.
#pragma once

#include <dlfcn.h>

#include <string>
#include <vector>

// Asks the driver, if there is one, so that the program needs no CUDA toolkit and obeys CUDA_VISIBLE_DEVICES.
inline int count_gpus() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);  // It stays loaded, for the plugin.
  if (driver == nullptr) return 0;
  const auto start = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto get_count = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  int count = 0;
  return start != nullptr && get_count != nullptr && start(0) == 0 && get_count(&count) == 0 ? count : 0;
}

inline std::vector<std::string> present_devices() {
  const int gpus = count_gpus();
  if (gpus < 2) return {"auto"};
  std::vector<std::string> devices(gpus);
  for (int gpu = 0; gpu < gpus; ++gpu) devices[gpu] = "cuda:" + std::to_string(gpu);
  return devices;
}
