// Dense convolution as an implicit GEMM on tensor cores; implicit_gemm.hpp describes the layout.
//
// The kernel is persistent and warp-specialised. Each thread block keeps one tile of output channels and loops over
// tiles of pixels. One producer warpgroup fills a multistage pipeline in shared memory. One or two consumer warpgroups
// run the MMAs and the epilogue. They use wgmma on Hopper, and ldmatrix with mma.sync on other GPUs.
#include <algorithm>

#include "cuda/operators/gemm_epilogue.hpp"
#include "cuda/operators/producer.hpp"

namespace gsttorch::cuda::dense {
namespace {

// Runs the MMAs of one pipeline stage. `first_row` is the warpgroup's first row within the tile.
template <int Columns, int MBlocks>
__device__ void mma_stage(const Arguments& p, Accumulators<Columns, MBlocks>& acc, int chunks, int first_row,
                          unsigned input, unsigned weights) {
  const int taps = p.layer.window.taps();
#if GSTTORCH_HAS_WGMMA
  const int vectors_per_position = 1 << p.group_bits;
  const MatrixDescriptor a = make_descriptor(input + first_row * vectors_per_position * kVectorBytes, kVectorBytes,
                                             8 * vectors_per_position * kVectorBytes, 4 - p.group_bits);
  const MatrixDescriptor b = make_descriptor(weights, Columns * kVectorBytes, 8 * kVectorBytes, 0);
  int next = 0;
  const auto issue_in_groups_of = [&]<int Count>() {
#pragma unroll 1
    for (; next + Count <= chunks * taps; next += Count) {
      wgmma_fence();
#pragma unroll
      for (int i = 0; i < Count * MBlocks; ++i) {
        const int instruction = next + i / MBlocks;
        wgmma<Columns>(acc[i % MBlocks],
                       a.advanced(p.a_offsets[instruction] + i % MBlocks * kMmaM * vectors_per_position),
                       b.advanced(instruction * 2 * Columns));
      }
    }
  };
  fence_accumulators(acc);
  if (!p.use_tma) fence_async_proxy();
  issue_in_groups_of.template operator()<9>();
  issue_in_groups_of.template operator()<2>();
  issue_in_groups_of.template operator()<1>();
  wgmma_commit();
  wgmma_wait<0>();
  fence_accumulators(acc);
#else
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int row = first_row + static_cast<int>(threadIdx.x % kWarpgroup / kWarp) * 16 + lane % 16;
  weights += (lane / 8 % 2 * Columns + lane / 16 * 8 + lane % 8) * kVectorBytes;
  for (int chunk = 0; chunk < chunks; ++chunk) {
#pragma unroll 1
    for (int tap = 0; tap < taps; ++tap, weights += 2 * Columns * kVectorBytes) {
      std::array<Fragment, MBlocks> a;
#pragma unroll
      for (int block = 0; block < MBlocks; ++block) {
        a[block] = ldmatrix_x4(
            swizzled(p, input + vector_offset(p, row + block * kMmaM + p.tap_offsets[tap], 2 * chunk + lane / 16)));
      }
#pragma unroll
      for (int column = 0; column < Columns; column += 16) {
        const Fragment b = ldmatrix_x4(weights + column * kVectorBytes);
#pragma unroll
        for (int block = 0; block < MBlocks; ++block) {
          mma_m16n8k16(&acc[block][column / 2], a[block], b[0], b[1]);
          mma_m16n8k16(&acc[block][column / 2 + 4], a[block], b[2], b[3]);
        }
      }
    }
  }
#endif
}

// The loop of a consumer warpgroup. For each tile, the accumulators start from the bias and go through the main loop
// and the epilogue.
template <int Columns, int MBlocks>
__device__ void consume(const Arguments& p, SharedStorage& shared, unsigned base, int warpgroup, int first_column) {
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int first_row = warpgroup * MBlocks * kMmaM;
  const int own_row = first_row + static_cast<int>(threadIdx.x % kWarpgroup / kWarp) * 16 + lane / 4;
  wait_for_previous_kernel();
  PipelineState pipeline;
  for (int tile = static_cast<int>(blockIdx.x) / p.column_tiles; tile < p.row_tiles;
       tile += static_cast<int>(gridDim.x) / p.column_tiles) {
    const auto pixel_of = [&](int i) {
      return p.flat.pixel_at(p.start_of(tile) + own_row + i / 2 * kMmaM + i % 2 * 8);
    };
    if (p.layer.residual != Residual::none) {
#pragma unroll
      for (int i = 0; i < 2 * MBlocks; ++i) prefetch_addend<Columns>(p.layer.addend, pixel_of(i), first_column);
    }
    Accumulators<Columns, MBlocks> acc;
#pragma unroll
    for (int i = 0; i < MBlocks * Columns / 2; ++i) {
      const int index = i % (Columns / 2);
      acc[i / (Columns / 2)][index] = shared.bias[index / 4 * 8 + lane % 4 * 2 + index % 2];
    }
    for (int k_tile = 0; k_tile < p.k_tiles; ++k_tile, pipeline.advance(p.stages)) {
      shared.full[pipeline.stage].wait(pipeline.phase);
      __syncwarp();
      mma_stage<Columns, MBlocks>(p, acc, min(p.chunks_per_stage, p.chunks - k_tile * p.chunks_per_stage), first_row,
                                  base + pipeline.stage * p.input_bytes,
                                  base + p.weights_offset + (p.resident ? k_tile : pipeline.stage) * p.weight_bytes);
      __syncwarp();
      if (lane == 0) shared.empty[pipeline.stage].arrive();
    }
#pragma unroll
    for (int i = 0; i < 2 * MBlocks; ++i) {
      row_epilogue<Columns>(p.layer, acc[i / 2].data(), i % 2, pixel_of(i), first_column);
    }
  }
}

template <int Columns, int MBlocks>
__global__ void __launch_bounds__(3 * kWarpgroup, Columns* MBlocks <= 80 ? 2 : 1)
    convolution_kernel(const __grid_constant__ Arguments p) {
  extern __shared__ char unaligned[];  // NOLINT(modernize-avoid-c-arrays): its size is given at launch.
  __shared__ SharedStorage shared;
  char* memory = unaligned + (-shared_address(unaligned) & (kSwizzleBytes - 1));
  const int thread = static_cast<int>(threadIdx.x);
  const int first_column = static_cast<int>(blockIdx.x) % p.column_tiles * Columns;
  const bool use_tma = kHasTma && p.use_tma;
  if (thread < p.stages) {
    shared.full[thread].init(use_tma ? kTmaThreads : kWarpgroup);
    shared.empty[thread].init(static_cast<int>(blockDim.x - kWarpgroup) / kWarp);
    if (use_tma) fence_async_proxy();
  }
  if (thread < Columns) shared.bias[thread] = p.layer.bias.get()[min(first_column + thread, p.columns - 1)];
  __syncthreads();
  // The shuffle tells the compiler that the value is warp-uniform.
  const int warpgroup = __shfl_sync(~0U, thread / kWarpgroup, 0);
  if (warpgroup == 0 && use_tma) {
    produce_with_tma<Columns>(p, shared, shared_address(memory), thread, first_column);
  } else if (warpgroup == 0) {
    produce_with_cp_async<Columns>(p, shared, memory, thread, first_column);
  } else {
    consume<Columns, MBlocks>(p, shared, shared_address(memory), warpgroup - 1, first_column);
  }
}

using Kernel = void (*)(Arguments);

template <int... Columns>
Kernel select_kernel(const Tiling& tiling) {
  Kernel found = nullptr;
  ((found = tiling.columns != Columns
                ? found
                : (tiling.m_blocks == 1 ? convolution_kernel<Columns, 1> : convolution_kernel<Columns, 2>)),
   ...);
  return found;
}

std::optional<Launch> launch_for(const Layer& layer, const Tiling& tiling) {
  Arguments p = arguments_for(layer, tiling);
  const Kernel kernel = select_kernel<16, 32, 64, 80, 96, 128>(tiling);
  // The offset table is double-buffered. Threads read up to kLookupUnroll passes beyond its end, and a pass covers at
  // most one pixel for every two threads.
  const int table_entries = 2 * p.input_pixels + kLookupUnroll * kWarpgroup / 2;
  const int bytes = kSwizzleBytes + p.tables_offset + table_entries * static_cast<int>(sizeof(int));
  const int max_bytes = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kSwizzleBytes;
  static_assert(sizeof(SharedStorage) <= kSwizzleBytes);
  // A column tile must not start inside a group of 32 permuted columns.
  const bool splits_permutation = (tiling.columns % 32 != 0 || p.columns % 32 != 0) && tiling.columns != p.columns;
  if (kernel == nullptr || bytes > max_bytes || splits_permutation) return std::nullopt;

  if (is_pointwise(layer) && runs_on_hopper(kernel)) {
    const std::optional<CUtensorMap> tensor_map =
        make_tensor_map(layer.input, p.chunks_per_stage * kChunk, p.tile_rows);
    p.use_tma = tensor_map.has_value();
    if (tensor_map) p.tensor_map = *tensor_map;
  }
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, max_bytes), "loading a kernel");
  const int threads = (1 + tiling.warpgroups) * kWarpgroup;
  int blocks_per_sm = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, kernel, threads, bytes), "loading a kernel");
  const int resident_blocks =
      std::max(1, blocks_per_sm * device_attribute(cudaDevAttrMultiProcessorCount) / p.column_tiles);
  return make_launch(kernel, std::min(p.row_tiles, resident_blocks) * p.column_tiles, threads, bytes, p);
}

}  // namespace
}  // namespace gsttorch::cuda::dense

std::optional<gsttorch::cuda::Launch> gsttorch::cuda::dense_convolution(const Layer& layer, const Tiling& tiling) {
  return dense::launch_for(layer, tiling);
}
