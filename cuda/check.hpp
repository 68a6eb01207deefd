#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "cuda/runtime.hpp"

namespace gsttorch::cuda {

// `doing` completes the sentence "CUDA failed while ...".
inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // Clears the error, or the next launch on this thread would report it.
  const std::string text = std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(text, status);
  throw Failure(text, status);
}

inline constexpr int kWarp = 32;

constexpr unsigned blocks_for(int items, int per_block) {
  return static_cast<unsigned>((items + per_block - 1) / per_block);
}

}  // namespace gsttorch::cuda
