// Tells the two ways in which a GPU lets a running program down, in words that a user can act on.
#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <string>

#include "engine/core/error.hpp"

namespace gsttorch {

// Smaller batches or the CPU may still do.
class OutOfGpuMemory : public Error {
 public:
  // Both are in bytes.
  OutOfGpuMemory(int gpu, std::optional<std::size_t> needed, std::optional<std::size_t> free, std::string detail = {});

  // what() without its remedy or a full stop.
  std::string shortage() const;
};

// The shortage that LibTorch or a library under it reports with this text, if that is what it reports.
std::optional<OutOfGpuMemory> shortage_in(int gpu, const std::string& text);

// Throws Error if the GPU has failed for the rest of the process.
void check_gpu(int gpu, const std::string& detail = {});

// For a catch block. Throws what was caught, or the fault of the GPU that lies behind it.
[[noreturn]] void rethrow_explained(int gpu);

template <class Work>
auto explaining_faults(int gpu, const Work& work) {
  try {
    return work();
  } catch (const std::exception&) {
    rethrow_explained(gpu);
  }
}

}  // namespace gsttorch
