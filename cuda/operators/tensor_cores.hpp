// Matrix products in fp16 with fp32 sums.
//
// Sums are spread over a warp as the instructions have them: for each 8 columns, lane 4 * r + c holds columns 2c and
// 2c + 1 of row r, and then of row r + 8.
#pragma once

#include "cuda/operators/kernel_parts.hpp"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define GSTTORCH_WARP_GROUPS 1
#else
#define GSTTORCH_WARP_GROUPS 0
#endif

namespace gsttorch::cuda {

using Fragment = std::array<unsigned, 4>;

// Four blocks of 8x8 values from shared memory. Each lane gives the address of one row.
__device__ inline Fragment load_fragment(unsigned row) {
  Fragment f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f[0]), "=r"(f[1]), "=r"(f[2]), "=r"(f[3])
               : "r"(row)
               : "memory");
  return f;
}

// A warp adds 16x16 times 16x8 to four sums in each lane.
__device__ inline void multiply_in_warp(float* sums, const Fragment& a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
  }
#endif
}

// Given the sums of N / 2 times 8 columns, those of one of a lane's two rows. The weights are packed so that these
// are N neighbouring channels.
template <int N>
__device__ Floats<N> row_of(const float* sums, int row) {
  Floats<N> values;
#pragma unroll
  for (int i = 0; i < N; ++i) values[i] = sums[i / 2 * 4 + row * 2 + i % 2];
  return values;
}

#if GSTTORCH_WARP_GROUPS

// How Hopper's instructions are told of a matrix in shared memory.
struct Description {
  unsigned place;
  unsigned form;

  // By so many times 16 bytes.
  __device__ std::uint64_t moved(int units) const { return std::uint64_t{form} << 32 | (place + units); }
};

// Distances are in bytes.
__device__ inline Description describe(unsigned start, unsigned to_next_8_columns, unsigned to_next_8_rows,
                                       unsigned swizzle) {
  return {start >> 4 | to_next_8_columns << 12, to_next_8_rows >> 4 | swizzle << 30};
}

// The instruction names each of its registers.
// clang-format off
#define GSTTORCH_NAMES_16 "%2, %3, %4, %5, %6, %7, %8, %9"
#define GSTTORCH_NAMES_32 GSTTORCH_NAMES_16 ", %10, %11, %12, %13, %14, %15, %16, %17"
#define GSTTORCH_NAMES_64 GSTTORCH_NAMES_32 ", %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33"
#define GSTTORCH_NAMES_80 GSTTORCH_NAMES_64 ", %34, %35, %36, %37, %38, %39, %40, %41"
#define GSTTORCH_NAMES_96 GSTTORCH_NAMES_80 ", %42, %43, %44, %45, %46, %47, %48, %49"
#define GSTTORCH_NAMES_128 GSTTORCH_NAMES_96 ", %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65"
#define GSTTORCH_EIGHT(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3]), "+f"(d[(i) + 4]), "+f"(d[(i) + 5]), "+f"(d[(i) + 6]), "+f"(d[(i) + 7])
#define GSTTORCH_SUMS_16 GSTTORCH_EIGHT(0)
#define GSTTORCH_SUMS_32 GSTTORCH_SUMS_16, GSTTORCH_EIGHT(8)
#define GSTTORCH_SUMS_64 GSTTORCH_SUMS_32, GSTTORCH_EIGHT(16), GSTTORCH_EIGHT(24)
#define GSTTORCH_SUMS_80 GSTTORCH_SUMS_64, GSTTORCH_EIGHT(32)
#define GSTTORCH_SUMS_96 GSTTORCH_SUMS_80, GSTTORCH_EIGHT(40)
#define GSTTORCH_SUMS_128 GSTTORCH_SUMS_96, GSTTORCH_EIGHT(48), GSTTORCH_EIGHT(56)
#define GSTTORCH_MULTIPLY(n) \
  if constexpr (N == (n)) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {" GSTTORCH_NAMES_##n "}, %0, %1, 1, 1, 1, 0, 0;" \
                 : "+l"(a), "+l"(b), GSTTORCH_SUMS_##n)
// clang-format on

// Four warps start to add 64x16 times 16xN to their sums.
template <int N>
__device__ void multiply_in_group(Floats<N / 2>& d, std::uint64_t a, std::uint64_t b) {
  GSTTORCH_MULTIPLY(16);
  GSTTORCH_MULTIPLY(32);
  GSTTORCH_MULTIPLY(64);
  GSTTORCH_MULTIPLY(80);
  GSTTORCH_MULTIPLY(96);
  GSTTORCH_MULTIPLY(128);
}

// Keeps the compiler from moving its own use of the sums past this point.
template <class Blocks>
__device__ void pin(Blocks& blocks) {
#pragma unroll
  for (auto& sums : blocks) {
#pragma unroll
    for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
  }
}

// Comes before each unbroken run of products.
__device__ inline void order_multiplying() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

template <class Blocks>
__device__ void end_multiplying(Blocks& sums) {
  asm volatile("wgmma.commit_group.sync.aligned;\n wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(sums);
}

#endif

}  // namespace gsttorch::cuda
