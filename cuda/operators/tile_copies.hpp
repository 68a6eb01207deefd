// How the first team of a dense convolution's block fills the stages for the others.
#pragma once

#include "cuda/operators/bulk_copies.hpp"
#include "cuda/operators/tiles.hpp"

namespace gsttorch::cuda::dense {

inline constexpr int kAtOnce = 4;  // Pixels that a thread looks up together. One by one, it would mostly wait.

// Where each pixel that a tile reads lies in the input, or -1 for padding.
__device__ inline void list_pixels(const Arguments& p, int tile, int thread, int* table) {
  const Images& input = p.layer.input;
  const int parities = (1 << p.line_bits) - 1;
#pragma unroll 2
  for (int entry = thread; entry < p.entries; entry += kTeam) {
    const Line::Place place = p.line.place_of(p.start_of(tile) + (entry >> p.line_bits));
    const int y = p.layer.window.y.source(place.y, 0) + ((entry & parities) >> 1);
    const int x = p.layer.window.x.source(place.x, 0) + (entry & parities & 1);
    const bool inside = place.image < input.count && y >= 0 && y < input.height && x >= 0 && x < input.width;
    table[entry] = inside ? input.offset(place.image, y, x) : -1;
  }
}

__device__ inline void copy_input(const Arguments& p, int step, int thread, const int* table, unsigned stage) {
  const int group = thread & ((1 << p.group_bits) - 1);
  const int channel = step * p.depth * kChunk + group * kChannelGroup;
  if (channel >= p.chunks * kChunk) return;
  const int bytes = max(0, min(kUnit, 2 * (p.layer.input.channels - channel)));
  const HalfBits* source = p.layer.input.data.get() + (bytes > 0 ? channel : 0);
  asm("" : "+l"(source));  // Or the compiler would add the channel anew for each pixel.
  const int per_round = kTeam >> p.group_bits;
  const int entry = thread >> p.group_bits;
  const int line = entry & ((1 << p.line_bits) - 1);
  unsigned to = stage + unit_offset(p, line * p.line_pitch + (entry >> p.line_bits), group);
  table += entry;
#pragma unroll 1
  for (int left = p.entries - entry; left > 0; left -= kAtOnce * per_round, table += kAtOnce * per_round) {
    std::array<int, kAtOnce> pixels;
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) pixels[i] = table[i * per_round];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i, to += kTeam * kUnit >> p.line_bits) {
      copy_in(shuffled(p, to), source + max(pixels[i], 0), pixels[i] < 0 ? 0 : bytes, i * per_round < left);
    }
  }
}

// A step's weights are so many runs, each of a unit for every column.
struct WeightRuns {
  const uint4* source;
  int count;
};

__device__ inline WeightRuns weight_runs(const Arguments& p, int step) {
  const int runs_per_chunk = 2 * p.layer.window.taps();
  return {reinterpret_cast<const uint4*>(p.layer.weights.get()) + step * p.depth * runs_per_chunk * p.columns,
          min(p.depth, p.chunks - step * p.depth) * runs_per_chunk};
}

template <int Columns>
__device__ void copy_weights(const Arguments& p, int step, int thread, int first_column, unsigned stage) {
  const auto [source, runs] = weight_runs(p, step);
#pragma unroll 4
  for (unsigned unit = thread; unit < runs * Columns; unit += kTeam) {
    const int column = min(first_column + static_cast<int>(unit % Columns), p.columns - 1);
    copy_in(stage + unit * kUnit, source + (unit / Columns * p.columns + column));
  }
}

template <int Columns>
__device__ void copy_tiles(const Arguments& p, Control& control, char* memory, int thread, int first_column) {
  const unsigned base = shared_address(memory);
  const int first_tile = static_cast<int>(blockIdx.x) / p.column_ranges;
  // No kernel writes the weights, so they need not wait for the one before.
  const int early_steps = p.resident ? p.steps : min(p.steps, p.stages);
  for (int step = 0; step < early_steps; ++step) {
    copy_weights<Columns>(p, step, thread, first_column, base + p.weights_at + step * p.weight_bytes);
  }
  Ring ring;
  int parity = 0;
  for (int tile = first_tile; tile < p.tiles; tile += static_cast<int>(gridDim.x) / p.column_ranges, parity ^= 1) {
    int* table = reinterpret_cast<int*>(memory + p.tables_at) + parity * p.entries;
    list_pixels(p, tile, thread, table);
    asm volatile("bar.sync 1, %0;" ::"n"(kTeam) : "memory");
    if (tile == first_tile) await_turn();
    for (int step = 0; step < p.steps; ++step, ring.advance(p.stages)) {
      if (ring.round > 0) control.emptied[ring.slot].await(ring.round - 1);
      copy_input(p, step, thread, table, base + ring.slot * p.input_bytes);
      if (!p.resident && (tile != first_tile || step >= early_steps)) {
        copy_weights<Columns>(p, step, thread, first_column, base + p.weights_at + ring.slot * p.weight_bytes);
      }
      control.filled[ring.slot].arrive_after_own_copies();
    }
  }
  await_own_copies();
}

template <int Columns>
__device__ void copy_runs(const Arguments& p, WeightRuns runs, int first_column, int run_bytes, unsigned stage,
                          Barrier& filled) {
  arrive_and_announce(filled, runs.count * run_bytes);
  for (int run = 0; run < runs.count; ++run) {
    copy_run(stage + run * Columns * kUnit, runs.source + (run * p.columns + first_column), run_bytes, filled);
  }
}

inline constexpr int kBulkThreads = 2;

// The twin for a layer whose line is the input's own pixels. One thread asks for those, and another the weights. With a
// larger window the weights come in too many runs for this to gain.
template <int Columns>
__device__ void copy_tiles_in_bulk(const Arguments& p, Control& control, unsigned base, int thread, int first_column) {
  if (thread % kWarp != 0 || thread >= kBulkThreads * kWarp) return;
  const bool copies_input = thread == 0;
  const int first_tile = static_cast<int>(blockIdx.x) / p.column_ranges;
  const int run_bytes = min(Columns, p.columns - first_column) * kUnit;
  Ring ring;
  for (int tile = first_tile; tile < p.tiles; tile += static_cast<int>(gridDim.x) / p.column_ranges) {
    for (int step = 0; step < p.steps; ++step, ring.advance(p.stages)) {
      // No kernel writes the weights, so the first need not wait. Their thread then does, to let the next kernel begin.
      if (ring.slot == 0 && ring.round == (copies_input ? 0 : 1)) await_turn();
      if (ring.round > 0) control.emptied[ring.slot].await(ring.round - 1);
      Barrier& filled = control.filled[ring.slot];
      if (copies_input) {
        arrive_and_announce(filled, p.input_bytes);
        copy_box(base + ring.slot * p.input_bytes, p.pixels, step * p.depth * kChunk, p.start_of(tile), filled);
      } else if (p.resident && tile != first_tile) {
        filled.arrive();
      } else {
        const WeightRuns runs = weight_runs(p, step);
        const unsigned stage = base + p.weights_at + (p.resident ? step : ring.slot) * p.weight_bytes;
        copy_runs<Columns>(p, runs, first_column, run_bytes, stage, filled);
      }
    }
  }
}

}  // namespace gsttorch::cuda::dense
