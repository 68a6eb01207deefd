// Wrappers for cp.async and mbarrier, with which producer warps fill shared memory for consumer warps. Turing has
// neither instruction, so it uses synchronous copies and a counter in shared memory.
#pragma once

#include "cuda/operators/device_common.hpp"

namespace gsttorch::cuda {

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Starts a 16-byte copy to shared memory. It reads the first `bytes` bytes and zero-fills the rest. `wanted` predicates
// the instruction, which saves the caller a branch.
__device__ inline void cp_async(unsigned to, const void* from, int bytes = 16, bool wanted = true) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{.reg .pred wanted; setp.ne.b32 wanted, %3, 0; @wanted cp.async.cg.shared.global [%0], [%1], 16, %2;}" ::"r"(to),
      "l"(from), "r"(bytes), "r"(int{wanted}));
#else
  if (!wanted) return;
  const uint4 words = bytes > 0 ? *static_cast<const uint4*>(from) : uint4{};
  const auto kept = [&](unsigned word, int start) {
    return bytes >= start + 4 ? word : (bytes > start ? word & 0xffff : 0);
  };
  *static_cast<uint4*>(__cvta_shared_to_generic(to)) = {kept(words.x, 0), kept(words.y, 4), kept(words.z, 8),
                                                        kept(words.w, 12)};
#endif
}

__device__ inline void cp_async_wait_all() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// A barrier in shared memory. A phase completes when the number of threads given to init() have arrived. Phases count
// from 0.
class MBarrier {
 public:
#if __CUDA_ARCH__ >= 800
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }

  __device__ void arrive() {
    asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}" ::"r"(shared_address(this)) : "memory");
  }

  // Arrives once this thread's earlier cp.async copies have completed.
  __device__ void cp_async_arrive() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(this)) : "memory");
  }

  __device__ void wait(int phase) const {
#if __CUDA_ARCH__ >= 900
#define GSTTORCH_WAIT "try_wait"
#else
#define GSTTORCH_WAIT "test_wait"
#endif
    asm volatile("{.reg .pred ended; again: mbarrier." GSTTORCH_WAIT
                 ".parity.shared.b64 ended, [%0], %1; @!ended bra again;}" ::"r"(shared_address(this)),
                 "r"(phase & 1)
                 : "memory");
  }

 private:
  std::uint64_t state_;
#else
  __device__ void init(int arrivals) {
    expected_ = arrivals;
    arrived_ = 0;
  }

  __device__ void arrive() {
    __threadfence_block();
    atomicAdd_block(&arrived_, 1);
  }

  __device__ void cp_async_arrive() { arrive(); }

  __device__ void wait(int phase) const {
    while (*static_cast<const volatile int*>(&arrived_) < expected_ * (phase + 1)) __nanosleep(20);
    __threadfence_block();
  }

 private:
  int expected_;
  int arrived_;
#endif
};

}  // namespace gsttorch::cuda
