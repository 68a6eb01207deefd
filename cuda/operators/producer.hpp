// The producer warpgroup of the implicit GEMM. It loads inputs and weights into the pipeline's stages, with cp.async or
// with TMA.
#pragma once

#include "cuda/operators/implicit_gemm.hpp"
#include "cuda/operators/tma.hpp"

namespace gsttorch::cuda::dense {

// A thread reads this many entries of the offset table together, to hide their latency.
inline constexpr int kLookupUnroll = 4;

// Fills the table with the input offset of each pixel that a tile reads, or -1 for padding.
__device__ inline void build_offset_table(const Arguments& p, int tile, int thread, int* table) {
  const Images& input = p.layer.input;
  const int parities = (1 << p.plane_bits) - 1;
#pragma unroll 2
  for (int entry = thread; entry < p.input_pixels; entry += kWarpgroup) {
    const FlatLayout::Pixel at = p.flat.pixel_at(p.start_of(tile) + (entry >> p.plane_bits));
    const int y = p.layer.window.y.source(at.y, 0) + ((entry & parities) >> 1);
    const int x = p.layer.window.x.source(at.x, 0) + (entry & parities & 1);
    const bool inside = at.image < input.count && y >= 0 && y < input.height && x >= 0 && x < input.width;
    table[entry] = inside ? input.offset(at.image, y, x) : -1;
  }
}

__device__ inline void load_input(const Arguments& p, int k_tile, int thread, const int* table, unsigned stage) {
  const int group = thread & ((1 << p.group_bits) - 1);
  const int channel = k_tile * p.chunks_per_stage * kChunk + group * kChannelGroup;
  if (channel >= p.chunks * kChunk) return;
  const int bytes = max(0, min(kVectorBytes, 2 * (p.layer.input.channels - channel)));
  const HalfBits* source = p.layer.input.data.get() + (bytes > 0 ? channel : 0);
  asm("" : "+l"(source));  // Keeps the compiler from adding `channel` again for each pixel.
  const int per_pass = kWarpgroup >> p.group_bits;
  const int entry = thread >> p.group_bits;
  const int plane = entry & ((1 << p.plane_bits) - 1);
  unsigned to = stage + vector_offset(p, plane * p.plane_pitch + (entry >> p.plane_bits), group);
  table += entry;
#pragma unroll 1
  for (int left = p.input_pixels - entry; left > 0;
       left -= kLookupUnroll * per_pass, table += kLookupUnroll * per_pass) {
    std::array<int, kLookupUnroll> pixels;
#pragma unroll
    for (int i = 0; i < kLookupUnroll; ++i) pixels[i] = table[i * per_pass];
#pragma unroll
    for (int i = 0; i < kLookupUnroll; ++i, to += kWarpgroup * kVectorBytes >> p.plane_bits) {
      cp_async(swizzled(p, to), source + max(pixels[i], 0), pixels[i] < 0 ? 0 : bytes, i * per_pass < left);
    }
  }
}

// The weights of one K tile. Each slice is contiguous, and holds one 16-byte vector for every column.
struct WeightSlices {
  const uint4* source;
  int count;
};

__device__ inline WeightSlices weight_slices(const Arguments& p, int k_tile) {
  const int slices_per_chunk = 2 * p.layer.window.taps();
  return {reinterpret_cast<const uint4*>(p.layer.weights.get()) +
              k_tile * p.chunks_per_stage * slices_per_chunk * p.columns,
          min(p.chunks_per_stage, p.chunks - k_tile * p.chunks_per_stage) * slices_per_chunk};
}

template <int Columns>
__device__ void load_weights(const Arguments& p, int k_tile, int thread, int first_column, unsigned stage) {
  const auto [source, slices] = weight_slices(p, k_tile);
#pragma unroll 4
  for (unsigned vector = thread; vector < slices * Columns; vector += kWarpgroup) {
    const int column = min(first_column + static_cast<int>(vector % Columns), p.columns - 1);
    cp_async(stage + vector * kVectorBytes, source + (vector / Columns * p.columns + column));
  }
}

template <int Columns>
__device__ void produce_with_cp_async(const Arguments& p, SharedStorage& shared, char* memory, int thread,
                                      int first_column) {
  const unsigned base = shared_address(memory);
  const int first_tile = static_cast<int>(blockIdx.x) / p.column_tiles;
  // No kernel writes the weights, so they can be loaded before the previous kernel has finished.
  const int prefetched_k_tiles = p.resident ? p.k_tiles : min(p.k_tiles, p.stages);
  for (int k_tile = 0; k_tile < prefetched_k_tiles; ++k_tile) {
    load_weights<Columns>(p, k_tile, thread, first_column, base + p.weights_offset + k_tile * p.weight_bytes);
  }
  PipelineState pipeline;
  int parity = 0;
  for (int tile = first_tile; tile < p.row_tiles; tile += static_cast<int>(gridDim.x) / p.column_tiles, parity ^= 1) {
    int* table = reinterpret_cast<int*>(memory + p.tables_offset) + parity * p.input_pixels;
    build_offset_table(p, tile, thread, table);
    asm volatile("bar.sync 1, %0;" ::"n"(kWarpgroup) : "memory");
    if (tile == first_tile) wait_for_previous_kernel();
    for (int k_tile = 0; k_tile < p.k_tiles; ++k_tile, pipeline.advance(p.stages)) {
      if (pipeline.phase > 0) shared.empty[pipeline.stage].wait(pipeline.phase - 1);
      load_input(p, k_tile, thread, table, base + pipeline.stage * p.input_bytes);
      if (!p.resident && (tile != first_tile || k_tile >= prefetched_k_tiles)) {
        load_weights<Columns>(p, k_tile, thread, first_column,
                              base + p.weights_offset + pipeline.stage * p.weight_bytes);
      }
      shared.full[pipeline.stage].cp_async_arrive();
    }
  }
  cp_async_wait_all();
}

template <int Columns>
__device__ void load_weights_with_tma(const Arguments& p, WeightSlices slices, int first_column, int slice_bytes,
                                      unsigned stage, MBarrier& full) {
  arrive_expect_tx(full, slices.count * slice_bytes);
  for (int slice = 0; slice < slices.count; ++slice) {
    tma_load_1d(stage + slice * Columns * kVectorBytes, slices.source + (slice * p.columns + first_column), slice_bytes,
                full);
  }
}

inline constexpr int kTmaThreads = 2;

// The producer for 1x1 convolutions on Hopper, whose flattened sequence is the input itself. One thread issues the
// loads of the input, and another those of the weights. A larger filter has too many weight slices for TMA to be
// faster.
template <int Columns>
__device__ void produce_with_tma(const Arguments& p, SharedStorage& shared, unsigned base, int thread,
                                 int first_column) {
  if (thread % kWarp != 0 || thread >= kTmaThreads * kWarp) return;
  const bool copies_input = thread == 0;
  const int first_tile = static_cast<int>(blockIdx.x) / p.column_tiles;
  const int slice_bytes = min(Columns, p.columns - first_column) * kVectorBytes;
  PipelineState pipeline;
  for (int tile = first_tile; tile < p.row_tiles; tile += static_cast<int>(gridDim.x) / p.column_tiles) {
    for (int k_tile = 0; k_tile < p.k_tiles; ++k_tile, pipeline.advance(p.stages)) {
      // No kernel writes the weights, so their thread fills every stage once before it waits. It must still make the
      // call, which lets the next kernel start.
      if (pipeline.stage == 0 && pipeline.phase == (copies_input ? 0 : 1)) wait_for_previous_kernel();
      if (pipeline.phase > 0) shared.empty[pipeline.stage].wait(pipeline.phase - 1);
      MBarrier& full = shared.full[pipeline.stage];
      if (copies_input) {
        arrive_expect_tx(full, p.input_bytes);
        tma_load_2d(base + pipeline.stage * p.input_bytes, p.tensor_map, k_tile * p.chunks_per_stage * kChunk,
                    p.start_of(tile), full);
      } else if (p.resident && tile != first_tile) {
        full.arrive();
      } else {
        const WeightSlices slices = weight_slices(p, k_tile);
        const unsigned stage = base + p.weights_offset + (p.resident ? k_tile : pipeline.stage) * p.weight_bytes;
        load_weights_with_tma<Columns>(p, slices, first_column, slice_bytes, stage, full);
      }
    }
  }
}

}  // namespace gsttorch::cuda::dense
