// A block keeps to one range of output channels, and takes tile after tile. Four warps copy, and the others multiply.
#include <algorithm>

#include "cuda/operators/tensor_cores.hpp"
#include "cuda/operators/tile_copies.hpp"

namespace gsttorch::cuda::dense {
namespace {

template <int Columns, int Blocks>
using Sums = std::array<Floats<Columns / 2>, Blocks>;

// Adds one stage to a team's sums. `first_row` is the team's within the tile.
template <int Columns, int Blocks>
__device__ void multiply(const Arguments& p, Sums<Columns, Blocks>& sums, int chunks, int first_row, unsigned input,
                         unsigned weights) {
  const int taps = p.layer.window.taps();
#if GSTTORCH_WARP_GROUPS
  const int position_units = 1 << p.group_bits;
  const Description a =
      describe(input + first_row * position_units * kUnit, kUnit, 8 * position_units * kUnit, 4 - p.group_bits);
  const Description b = describe(weights, Columns * kUnit, 8 * kUnit, 0);
  int next = 0;
  const auto in_runs_of = [&]<int Run>() {
#pragma unroll 1
    for (; next + Run <= chunks * taps; next += Run) {
      order_multiplying();
#pragma unroll
      for (int i = 0; i < Run * Blocks; ++i) {
        const int product = next + i / Blocks;
        multiply_in_group<Columns>(sums[i % Blocks],
                                   a.moved(p.product_units[product] + i % Blocks * kBlockRows * position_units),
                                   b.moved(product * 2 * Columns));
      }
    }
  };
  pin(sums);
  if (!p.in_bulk) show_to_engines();
  in_runs_of.template operator()<9>();
  in_runs_of.template operator()<2>();
  in_runs_of.template operator()<1>();
  end_multiplying(sums);
#else
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int row = first_row + static_cast<int>(threadIdx.x % kTeam / kWarp) * 16 + lane % 16;
  weights += (lane / 8 % 2 * Columns + lane / 16 * 8 + lane % 8) * kUnit;
  for (int chunk = 0; chunk < chunks; ++chunk) {
#pragma unroll 1
    for (int tap = 0; tap < taps; ++tap, weights += 2 * Columns * kUnit) {
      std::array<Fragment, Blocks> a;
#pragma unroll
      for (int block = 0; block < Blocks; ++block) {
        a[block] = load_fragment(
            shuffled(p, input + unit_offset(p, row + block * kBlockRows + p.tap_distance[tap], 2 * chunk + lane / 16)));
      }
#pragma unroll
      for (int column = 0; column < Columns; column += 16) {
        const Fragment b = load_fragment(weights + column * kUnit);
#pragma unroll
        for (int block = 0; block < Blocks; ++block) {
          multiply_in_warp(&sums[block][column / 2], a[block], b[0], b[1]);
          multiply_in_warp(&sums[block][column / 2 + 4], a[block], b[2], b[3]);
        }
      }
    }
  }
#endif
}

// Has a row's residual on its way while the products are made.
template <int Columns>
__device__ void prefetch_addend(const Arguments& p, int position, int first_column) {
  const Images& addend = p.layer.addend;
  const Line::Place place = p.line.place_of(position);
  if (!place.is_in(addend)) return;
  const HalfBits* pixel = addend.data.get() + addend.offset(place.image, place.y, place.x);
#pragma unroll
  for (int column = 0; column < Columns; column += 4 * kChunk) {
    const int channel = first_column + column + static_cast<int>(threadIdx.x % 4) * kChunk;
    if (channel < addend.channels) asm volatile("prefetch.global.L2 [%0];" ::"l"(pixel + channel));
  }
}

// Calls `visit` with the length of each of a lane's runs of channels in a row, its number, and its first channel.
template <int Columns, class Visit>
__device__ void for_each_run(int first_column, const Visit& visit) {
  const int quarter = static_cast<int>(threadIdx.x % 4);
#pragma unroll
  for (int run = 0; run < Columns / 32; ++run) visit.template operator()<8>(run, first_column + 32 * run + 8 * quarter);
  if constexpr (Columns % 32 != 0)
    visit.template operator()<4>(Columns / 32, first_column + Columns - 16 + 4 * quarter);
}

template <int Columns>
struct RowOfHalves {
  std::array<Halves<8>, (Columns + 31) / 32> runs;

  __device__ float operator[](int i) const { return runs[i / 8][i % 8]; }
};

// Stores one of a lane's two rows of a block.
template <int Columns>
__device__ void store_row(const Arguments& p, const Floats<Columns / 2>& sums, int row, int position,
                          int first_column) {
  const Layer& layer = p.layer;
  const Line::Place place = p.line.place_of(position);
  if (!place.is_in(layer.output)) return;
  RowOfHalves<Columns> addends{};
  if (layer.residual != Residual::none) {
    const int from = layer.addend.offset(place.image, place.y, place.x);
    for_each_run<Columns>(first_column, [&]<int N>(int run, int channel) {
      const Halves<N> addend = addend_at<N>(layer, from, channel);
#pragma unroll
      for (int i = 0; i < N / 2; ++i) addends.runs[run].pairs[i] = addend.pairs[i];
    });
  }
  Floats<Columns / 4> values = row_of<Columns / 4>(sums.data(), row);
  add_and_activate(layer, values, addends);
  const int to = layer.output.offset(place.image, place.y, place.x);
  if (first_column + Columns <= layer.output.channels) {  // The usual case, which needs no branch for each run.
    HalfBits* pixel = layer.output.data.get() + to;
    for_each_run<Columns>(first_column,
                          [&]<int N>(int run, int channel) { Halves<N>::of(&values[8 * run]).put(pixel + channel); });
  } else {
    for_each_run<Columns>(
        first_column, [&]<int N>(int run, int channel) { store_run<N>(layer.output, &values[8 * run], to, channel); });
  }
}

template <int Columns, int Blocks>
__device__ void multiply_tiles(const Arguments& p, Control& control, unsigned base, int team, int first_column) {
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int first_row = team * Blocks * kBlockRows;
  const int own_row = first_row + static_cast<int>(threadIdx.x % kTeam / kWarp) * 16 + lane / 4;
  await_turn();
  Ring ring;
  for (int tile = static_cast<int>(blockIdx.x) / p.column_ranges; tile < p.tiles;
       tile += static_cast<int>(gridDim.x) / p.column_ranges) {
    const auto position_of = [&](int i) { return p.start_of(tile) + own_row + i / 2 * kBlockRows + i % 2 * 8; };
    if (p.layer.residual != Residual::none) {
#pragma unroll
      for (int i = 0; i < 2 * Blocks; ++i) prefetch_addend<Columns>(p, position_of(i), first_column);
    }
    Sums<Columns, Blocks> sums;
#pragma unroll
    for (int i = 0; i < Blocks * Columns / 2; ++i) {
      const int index = i % (Columns / 2);
      sums[i / (Columns / 2)][index] = control.bias[index / 4 * 8 + lane % 4 * 2 + index % 2];
    }
    for (int step = 0; step < p.steps; ++step, ring.advance(p.stages)) {
      control.filled[ring.slot].await(ring.round);
      __syncwarp();
      multiply<Columns, Blocks>(p, sums, min(p.depth, p.chunks - step * p.depth), first_row,
                                base + ring.slot * p.input_bytes,
                                base + p.weights_at + (p.resident ? step : ring.slot) * p.weight_bytes);
      __syncwarp();
      if (lane == 0) control.emptied[ring.slot].arrive();
    }
#pragma unroll
    for (int i = 0; i < 2 * Blocks; ++i) {
      store_row<Columns>(p, sums[i / 2], i % 2, position_of(i), first_column);
    }
  }
}

template <int Columns, int Blocks>
__global__ void __launch_bounds__(3 * kTeam, Columns* Blocks <= 80 ? 2 : 1)
    convolution_kernel(const __grid_constant__ Arguments p) {
  extern __shared__ char unaligned[];  // NOLINT(modernize-avoid-c-arrays): its size is given at launch.
  __shared__ Control control;
  char* memory = unaligned + (-shared_address(unaligned) & (kPatternBytes - 1));
  const int thread = static_cast<int>(threadIdx.x);
  const int first_column = static_cast<int>(blockIdx.x) % p.column_ranges * Columns;
  const bool in_bulk = kHasBulkCopies && p.in_bulk;
  if (thread < p.stages) {
    control.filled[thread].expect(in_bulk ? kBulkThreads : kTeam);
    control.emptied[thread].expect(static_cast<int>(blockDim.x - kTeam) / kWarp);
    if (in_bulk) show_to_engines();
  }
  if (thread < Columns) control.bias[thread] = p.layer.bias.get()[min(first_column + thread, p.columns - 1)];
  __syncthreads();
  // The shuffle shows the compiler that a warp agrees on this.
  const int team = __shfl_sync(~0U, thread / kTeam, 0);
  if (team == 0 && in_bulk) {
    copy_tiles_in_bulk<Columns>(p, control, shared_address(memory), thread, first_column);
  } else if (team == 0) {
    copy_tiles<Columns>(p, control, memory, thread, first_column);
  } else {
    multiply_tiles<Columns, Blocks>(p, control, shared_address(memory), team - 1, first_column);
  }
}

using Kernel = void (*)(Arguments);

template <int... Columns>
Kernel kernel_among(const Tiling& tiling) {
  Kernel found = nullptr;
  ((found = tiling.columns != Columns
                ? found
                : (tiling.blocks == 1 ? convolution_kernel<Columns, 1> : convolution_kernel<Columns, 2>)),
   ...);
  return found;
}

int attribute(cudaDeviceAttr which) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device), "asking about the GPU");
  check(cudaDeviceGetAttribute(&value, which, device), "asking about the GPU");
  return value;
}

bool is_pointwise(const Window& window) {
  return window.taps() == 1 && window.x.stride == 1 && window.x.padding == 0 && window.y.padding == 0;
}

std::optional<Launch> launch_for(const Layer& layer, const Tiling& tiling) {
  Arguments p = arguments_for(layer, tiling);
  const Kernel kernel = kernel_among<16, 32, 64, 80, 96, 128>(tiling);
  // Threads look up to kAtOnce rounds past the end, and a round has at most a pixel for every two of them.
  const int table_entries = 2 * p.entries + kAtOnce * kTeam / 2;
  const int bytes = kPatternBytes + p.tables_at + table_entries * static_cast<int>(sizeof(int));
  const int most_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kPatternBytes;
  static_assert(sizeof(Control) <= kPatternBytes);
  // A range of columns must not begin within a run of 32.
  const bool cuts_a_run = (tiling.columns % 32 != 0 || p.columns % 32 != 0) && tiling.columns != p.columns;
  if (kernel == nullptr || bytes > most_bytes || cuts_a_run) return std::nullopt;

  if (is_pointwise(layer.window) && runs_on_hopper(kernel)) {
    const std::optional<CUtensorMap> pixels = map_pixels(layer.input, p.depth * kChunk, p.tile_rows);
    p.in_bulk = pixels.has_value();
    if (pixels) p.pixels = *pixels;
  }
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes), "loading a kernel");
  const int threads = (1 + tiling.warpgroups) * kTeam;
  int together = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&together, kernel, threads, bytes), "loading a kernel");
  const int room = std::max(1, together * attribute(cudaDevAttrMultiProcessorCount) / p.column_ranges);
  return bind(kernel, std::min(p.tiles, room) * p.column_ranges, threads, bytes, p);
}

}  // namespace
}  // namespace gsttorch::cuda::dense

std::optional<gsttorch::cuda::Launch> gsttorch::cuda::dense_convolution(const Layer& layer, const Tiling& tiling) {
  return dense::launch_for(layer, tiling);
}
