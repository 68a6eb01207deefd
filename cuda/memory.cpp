#include "cuda/memory.hpp"

#include <atomic>

#include "cuda/check.hpp"
#include "cuda/health.hpp"

namespace gsttorch::cuda {
namespace {
std::atomic<std::uint64_t> allocations{0};
}

detail::Block detail::allocate(Space space, std::size_t bytes) {
  ++allocations;
  void* address = nullptr;
  if (space == Space::device) {
    try {
      check(cudaMalloc(&address, bytes), "allocating GPU memory");
    } catch (OutOfMemory& error) {
      error.needed = bytes;
      if (int device = 0; cudaGetDevice(&device) == cudaSuccess) error.free = free_memory(device);
      throw;
    }
    return {address, [](void* block) { cudaFree(block); }};
  }
  check(cudaHostAlloc(&address, bytes, cudaHostAllocMapped), "allocating page-locked memory");
  return {address, [](void* block) { cudaFreeHost(block); }};
}

void detail::copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copying");
}

void detail::zero(void* to, std::size_t bytes, StreamHandle stream) {
  check(cudaMemsetAsync(to, 0, bytes, stream), "clearing memory");
}

std::uint64_t allocation_count() {
  return allocations;
}

void copy_plane(const Plane<Space::device>& to, const Plane<Space::device>& from, Size extent, StreamHandle stream) {
  check(cudaMemcpy2DAsync(to.data.get(), to.stride, from.data.get(), from.stride, extent.width, extent.height,
                          cudaMemcpyDeviceToDevice, stream),
        "copying a frame");
}

}  // namespace gsttorch::cuda
