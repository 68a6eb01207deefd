// Turns the two GPU faults of a running program, out of memory and a sticky CUDA error, into errors with a remedy.
#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <string>

#include "engine/core/error.hpp"

namespace gsttorch {

struct GpuMemoryShortage {
  int gpu = 0;
  std::optional<std::size_t> needed;  // In bytes. CUDA does not say how much it wanted for its own context.
  std::optional<std::size_t> free;    // In bytes.
  bool operator==(const GpuMemoryShortage&) const = default;

  // A clause with no full stop, to be used inside a sentence.
  std::string describe() const;
};

// The work may still succeed in smaller batches or on the CPU.
class OutOfGpuMemory : public Error {
 public:
  explicit OutOfGpuMemory(const GpuMemoryShortage& shortage, std::string detail = {});

  const GpuMemoryShortage& shortage() const { return shortage_; }

 private:
  GpuMemoryShortage shortage_;
};

// Classifies an error text of LibTorch, cuDNN or cuBLAS. Returns nothing unless it means that GPU memory ran out.
std::optional<OutOfGpuMemory> shortage_in(int gpu, const std::string& text);

// Throws Error if the GPU has a sticky error, which lasts for the rest of the process.
void check_gpu(int gpu, const std::string& detail = {});

// Call it in a catch block. It throws the GPU fault that caused the exception, or else the exception itself.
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
