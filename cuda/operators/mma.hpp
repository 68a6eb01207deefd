// Wrappers for the tensor core instructions: ldmatrix and mma.sync, and wgmma on Hopper. Operands are fp16, and
// accumulators are fp32.
//
// Both instructions lay out a warp's accumulators alike. For each 8 columns, lane 4 * r + c holds columns 2c and 2c + 1
// of row r, followed by the same columns of row r + 8.
#pragma once

#include "cuda/operators/device_common.hpp"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define GSTTORCH_HAS_WGMMA 1
#else
#define GSTTORCH_HAS_WGMMA 0
#endif

namespace gsttorch::cuda {

using Fragment = std::array<unsigned, 4>;

// Loads four 8x8 matrices from shared memory. Each lane gives the address of one row.
__device__ inline Fragment ldmatrix_x4(unsigned row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
               : "r"(row)
               : "memory");
  return f;
}

// The same, and transposes each matrix.
__device__ inline Fragment ldmatrix_x4_transposed(unsigned row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
               : "r"(row)
               : "memory");
  return f;
}

// Adds A (16x16) times B (16x8) to four accumulators in each lane. Turing needs two m16n8k8 instructions for it.
__device__ inline void mma_m16n8k16(float* acc, const Fragment& a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
}

// Picks one of a lane's two rows from the accumulators of 4 * N columns. The weights are packed so that these N values
// are consecutive channels.
template <int N>
__device__ Floats<N> accumulator_row(const float* acc, int row) {
  Floats<N> values;
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = acc[i / 2 * 4 + row * 2 + i % 2];
  return values;
}

#if GSTTORCH_HAS_WGMMA

// wgmma's 64-bit descriptor of a matrix in shared memory.
struct MatrixDescriptor {
  unsigned low;
  unsigned high;

  // Returns the descriptor with its start address moved on by that many 16-byte vectors.
  __device__ std::uint64_t advanced(int vectors) const { return std::uint64_t{high} << 32 | (low + vectors); }
};

// The leading offset is the distance to the next 8 columns, and the stride offset is the distance to the next 8 rows.
__device__ inline MatrixDescriptor make_descriptor(unsigned start, unsigned leading_byte_offset,
                                                   unsigned stride_byte_offset, unsigned swizzle) {
  return {start >> 4 | leading_byte_offset << 12, stride_byte_offset >> 4 | swizzle << 30};
}

// wgmma lists every accumulator register as an operand, so macros build the list for each N.
// clang-format off
#define GSTTORCH_REGS_16 "%2, %3, %4, %5, %6, %7, %8, %9"
#define GSTTORCH_REGS_32 GSTTORCH_REGS_16 ", %10, %11, %12, %13, %14, %15, %16, %17"
#define GSTTORCH_REGS_64 GSTTORCH_REGS_32 ", %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33"
#define GSTTORCH_REGS_80 GSTTORCH_REGS_64 ", %34, %35, %36, %37, %38, %39, %40, %41"
#define GSTTORCH_REGS_96 GSTTORCH_REGS_80 ", %42, %43, %44, %45, %46, %47, %48, %49"
#define GSTTORCH_REGS_128 GSTTORCH_REGS_96 ", %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65"
#define GSTTORCH_REGS_256 GSTTORCH_REGS_128 ", %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97" \
  ", %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129"
#define GSTTORCH_EIGHT(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3]), "+f"(d[(i) + 4]), "+f"(d[(i) + 5]), "+f"(d[(i) + 6]), "+f"(d[(i) + 7])
#define GSTTORCH_ACC_16 GSTTORCH_EIGHT(0)
#define GSTTORCH_ACC_32 GSTTORCH_ACC_16, GSTTORCH_EIGHT(8)
#define GSTTORCH_ACC_64 GSTTORCH_ACC_32, GSTTORCH_EIGHT(16), GSTTORCH_EIGHT(24)
#define GSTTORCH_ACC_80 GSTTORCH_ACC_64, GSTTORCH_EIGHT(32)
#define GSTTORCH_ACC_96 GSTTORCH_ACC_80, GSTTORCH_EIGHT(40)
#define GSTTORCH_ACC_128 GSTTORCH_ACC_96, GSTTORCH_EIGHT(48), GSTTORCH_EIGHT(56)
#define GSTTORCH_ACC_256 GSTTORCH_ACC_128, GSTTORCH_EIGHT(64), GSTTORCH_EIGHT(72), GSTTORCH_EIGHT(80), GSTTORCH_EIGHT(88), \
  GSTTORCH_EIGHT(96), GSTTORCH_EIGHT(104), GSTTORCH_EIGHT(112), GSTTORCH_EIGHT(120)
#define GSTTORCH_WGMMA(n) \
  if constexpr (N == (n)) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {" GSTTORCH_REGS_##n "}, %0, %1, 1, 1, 1, 0, 0;" \
                 : "+l"(a), "+l"(b), GSTTORCH_ACC_##n)
// clang-format on

// A warpgroup starts to add A (64x16) times B (16xN) to its accumulators.
template <int N>
__device__ void wgmma(Floats<N / 2>& d, std::uint64_t a, std::uint64_t b) {
  GSTTORCH_WGMMA(16);
  GSTTORCH_WGMMA(32);
  GSTTORCH_WGMMA(64);
  GSTTORCH_WGMMA(80);
  GSTTORCH_WGMMA(96);
  GSTTORCH_WGMMA(128);
  GSTTORCH_WGMMA(256);
}

// Keeps the compiler from moving its own accesses to the accumulators across this point.
template <class Blocks>
__device__ void fence_accumulators(Blocks& blocks) {
#pragma unroll
  for (auto& acc : blocks) {
#pragma unroll
    for (float& sum : acc) asm volatile("" : "+f"(sum)::"memory");
  }
}

// Each straight-line sequence of wgmma instructions must start with this fence.
__device__ inline void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

// Ends a group of wgmma instructions.
__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until no more than the last `Pending` groups are unfinished.
template <int Pending>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

#endif

}  // namespace gsttorch::cuda
