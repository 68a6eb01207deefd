// Wide dense convolutions and linear layers on Hopper, as a GEMM whose operands both arrive by TMA.
//
// The kernel is persistent and warp-specialised. A pipeline stage holds one filter tap of 64 input channels. Two
// consumer warpgroups take tiles in turns, known as ping-pong, so the tensor cores work during each epilogue.
#include <algorithm>

#include "cuda/operators/gemm_epilogue.hpp"
#include "cuda/operators/tma.hpp"

namespace gsttorch::cuda::wide {
namespace {

using dense::Accumulators;
using dense::FlatLayout;
using dense::kMaxStages;
using dense::kMmaM;
using dense::kSwizzleBytes;
using dense::kWarpgroup;

constexpr int kConsumers = 2;
constexpr int kThreads = (1 + kConsumers) * kWarpgroup;
constexpr int kRowBytes = kWidestBox * sizeof(HalfBits);

struct Arguments {
  CUtensorMap input_map;
  CUtensorMap weight_map;
  Layer layer;
  FlatLayout flat;
  FastDivmod column_tiles;
  int columns;  // The GEMM's N.
  int tiles;
  int steps;  // Main loop iterations per tile. Each one consumes a stage.
  int stages;
  bool is_im2col;
};

// A stage holds the tile's input, and then its weights.
__host__ __device__ constexpr int input_bytes(int m_blocks) {
  return m_blocks * kMmaM * kRowBytes;
}

__host__ __device__ constexpr int stage_bytes(int columns, int m_blocks) {
  return input_bytes(m_blocks) + columns * kRowBytes;
}

#if GSTTORCH_HAS_WGMMA

using dense::kVectorBytes;
using dense::PipelineState;

struct Barriers {
  std::array<MBarrier, kMaxStages> full;
  std::array<MBarrier, kMaxStages> empty;
};

struct Tile {
  int row, column;  // Its first.
};

// Tiles that run at the same time share their rows, so the input is read from memory only once.
template <int Columns, int MBlocks>
__device__ Tile tile_at(const Arguments& p, int index) {
  if (p.layer.backwards) index = p.tiles - 1 - index;
  const int column = p.column_tiles.divmod(index) * Columns;
  return {index * MBlocks * kMmaM, column};
}

// One thread loads the input, and another the weights. No kernel writes the weights, so every stage gets them once
// before the previous kernel has finished.
template <int Columns, int MBlocks, bool LoadsInput>
__device__ void produce(const Arguments& p, Barriers& barriers, unsigned base) {
  const Window& window = p.layer.window;
  PipelineState pipeline;
  for (int index = static_cast<int>(blockIdx.x); index < p.tiles; index += static_cast<int>(gridDim.x)) {
    const Tile tile = tile_at<Columns, MBlocks>(p, index);
    const FlatLayout::Pixel at = p.flat.pixel_at(tile.row);
    for (int channel = 0; channel < p.layer.input.channels; channel += kWidestBox) {
      for (int y = 0; y < window.y.size; ++y) {
#pragma unroll 1
        for (int x = 0; x < window.x.size; ++x, pipeline.advance(p.stages)) {
          if (pipeline.stage == 0 && pipeline.phase == (LoadsInput ? 0 : 1)) wait_for_previous_kernel();
          if (pipeline.phase > 0) barriers.empty[pipeline.stage].wait(pipeline.phase - 1);
          MBarrier& full = barriers.full[pipeline.stage];
          const unsigned stage = base + pipeline.stage * stage_bytes(Columns, MBlocks);
          arrive_expect_tx(full, LoadsInput ? input_bytes(MBlocks) : Columns * kRowBytes);
          if (!LoadsInput) {
            tma_load_weights(stage + input_bytes(MBlocks), p.weight_map, tile.column, y * window.x.size + x,
                             channel / kChunk, full);
          } else if (p.is_im2col) {
            tma_load_im2col(stage, p.input_map, channel, window.x.source(at.x, 0), window.y.source(at.y, 0), at.image,
                            x * window.x.dilation, y * window.y.dilation, full);
          } else {
            tma_load_2d(stage, p.input_map, channel, tile.row, full);
          }
        }
      }
    }
  }
}

template <int Columns, int MBlocks>
__device__ void start_mma(Accumulators<Columns, MBlocks>& acc, unsigned input, unsigned weights) {
  constexpr int kChunksPerStage = kWidestBox / kChunk;
  constexpr int kVectorsPerRow = kRowBytes / kVectorBytes;
  const MatrixDescriptor a = make_descriptor(input, kVectorBytes, 8 * kRowBytes, 1);
  const MatrixDescriptor b = make_descriptor(weights, Columns * kVectorBytes, 8 * kVectorBytes, 0);
  wgmma_fence();
#pragma unroll
  for (int i = 0; i < kChunksPerStage * MBlocks; ++i) {
    const int chunk = i / MBlocks;
    wgmma<Columns>(acc[i % MBlocks], a.advanced(2 * chunk + i % MBlocks * kMmaM * kVectorsPerRow),
                   b.advanced(chunk * 2 * Columns));
  }
  wgmma_commit();
}

template <int Columns, int MBlocks>
__device__ void start_from_bias(const Arguments& p, Accumulators<Columns, MBlocks>& acc, int first_column) {
  const auto* bias = reinterpret_cast<const float2*>(p.layer.bias.get()) + threadIdx.x % 4;
#pragma unroll
  for (int i = 0; i < Columns / 8; ++i) {
    const float2 pair = __ldg(bias + min(first_column + i / 4 * 32, p.columns - 32) / 2 + i % 4 * 4);
#pragma unroll
    for (auto& block : acc) {
      block[4 * i] = block[4 * i + 2] = pair.x;
      block[4 * i + 1] = block[4 * i + 3] = pair.y;
    }
  }
}

template <int Columns, int MBlocks>
__device__ void consume(const Arguments& p, Barriers& barriers, unsigned base, int warpgroup) {
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int own_row = static_cast<int>(threadIdx.x % kWarpgroup / kWarp) * 16 + lane / 4;
  const auto index_of = [](int turn) { return static_cast<int>(blockIdx.x + turn * gridDim.x); };
  wait_for_previous_kernel();
  for (int turn = warpgroup; index_of(turn) < p.tiles; turn += kConsumers) {
    const Tile tile = tile_at<Columns, MBlocks>(p, index_of(turn));
    const auto pixel_of = [&](int i) { return p.flat.pixel_at(tile.row + own_row + i / 2 * kMmaM + i % 2 * 8); };
    if (p.layer.residual != Residual::none) {
#pragma unroll
      for (int i = 0; i < 2 * MBlocks; ++i) dense::prefetch_addend<Columns>(p.layer.addend, pixel_of(i), tile.column);
    }
    Accumulators<Columns, MBlocks> acc;
    start_from_bias<Columns, MBlocks>(p, acc, tile.column);
    fence_accumulators(acc);
    PipelineState pipeline{turn * p.steps % p.stages, turn * p.steps / p.stages};
    // A stage's barrier tells only neighbouring phases apart, so a warpgroup must wait for its turn.
    if (turn > 0) asm volatile("bar.sync %0, %1;" ::"r"(1 + warpgroup), "n"(kConsumers * kWarpgroup) : "memory");
    int running = 0;  // The stage that the tensor cores may still be reading.
#pragma unroll 1
    for (int step = 0; step < p.steps; ++step, pipeline.advance(p.stages)) {
      barriers.full[pipeline.stage].wait(pipeline.phase);
      __syncwarp();
      const unsigned stage = base + pipeline.stage * stage_bytes(Columns, MBlocks);
      start_mma<Columns, MBlocks>(acc, stage, stage + input_bytes(MBlocks));
      wgmma_wait<1>();
      if (step > 0 && lane == 0) barriers.empty[running].arrive();
      running = pipeline.stage;
    }
    __syncwarp();
    if (index_of(turn + 1) < p.tiles) {
      asm volatile("bar.arrive %0, %1;" ::"r"(2 - warpgroup), "n"(kConsumers * kWarpgroup) : "memory");
    }
    wgmma_wait<0>();
    fence_accumulators(acc);
    if (lane == 0) barriers.empty[running].arrive();
    constexpr int kPart = std::min(Columns, 128);  // This leaves registers for the residual.
#pragma unroll
    for (int i = 0; i < 2 * MBlocks; ++i) {
      const FlatLayout::Pixel at = pixel_of(i);
#pragma unroll
      for (int column = 0; column < Columns; column += kPart) {
        dense::row_epilogue<kPart>(p.layer, &acc[i / 2][column / 2], i % 2, at, tile.column + column);
      }
    }
  }
}

#endif

template <int Columns, int MBlocks>
__global__ void __launch_bounds__(kThreads, 1) wide_kernel([[maybe_unused]] const __grid_constant__ Arguments p) {
#if GSTTORCH_HAS_WGMMA
  extern __shared__ char unaligned[];  // NOLINT(modernize-avoid-c-arrays): its size is given at launch.
  __shared__ Barriers barriers;
  const unsigned base = shared_address(unaligned) + (-shared_address(unaligned) & (kSwizzleBytes - 1));
  const int thread = static_cast<int>(threadIdx.x);
  if (thread < p.stages) {
    barriers.full[thread].init(2);
    barriers.empty[thread].init(kWarpgroup / kWarp);
    fence_async_proxy();
  }
  __syncthreads();
  // The shuffle tells the compiler that the value is warp-uniform.
  const int warpgroup = __shfl_sync(~0U, thread / kWarpgroup, 0);
  if (warpgroup == 0) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (thread == 0) produce<Columns, MBlocks, true>(p, barriers, base);
    if (thread == kWarp) produce<Columns, MBlocks, false>(p, barriers, base);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    consume<Columns, MBlocks>(p, barriers, base, warpgroup - 1);
  }
#endif
}

using Kernel = void (*)(Arguments);

Kernel select_kernel(const WideTiling& tiling) {
  const bool is_tall = tiling.m_blocks == 2;
  switch (tiling.columns) {
    case 64:
      return is_tall ? wide_kernel<64, 2> : wide_kernel<64, 1>;
    case 128:
      return is_tall ? wide_kernel<128, 2> : wide_kernel<128, 1>;
    case 256:
      return is_tall ? nullptr : wide_kernel<256, 1>;
    default:
      return nullptr;
  }
}

std::optional<Launch> launch_for(const Layer& layer, const WideTiling& tiling) {
  const Kernel kernel = select_kernel(tiling);
  const Images& output = layer.output;
  const int columns = packed_channels(output.channels);
  if (kernel == nullptr || columns % 32 != 0 || !runs_on_hopper(kernel)) return std::nullopt;
  const int tile_rows = tiling.m_blocks * kMmaM;
  std::optional<CUtensorMap> input_map;
  if (dense::is_pointwise(layer)) input_map = make_tensor_map(layer.input, kWidestBox, tile_rows);
  const bool is_im2col = !input_map;
  if (is_im2col) input_map = make_im2col_map(layer, tile_rows);
  if (!input_map) return std::nullopt;

  const auto count = [](int length, int tile) { return static_cast<int>(blocks_for(length, tile)); };
  const int max_bytes = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - kSwizzleBytes;
  const int bytes = stage_bytes(tiling.columns, tiling.m_blocks);
  const int column_tiles = count(columns, tiling.columns);
  const Arguments p{.input_map = *input_map,
                    .weight_map = make_weight_map(layer, tiling.columns),
                    .layer = layer,
                    .flat = {output.width, output.height, 1, output.width},
                    .column_tiles = column_tiles,
                    .columns = columns,
                    .tiles = count(output.count * output.height * output.width, tile_rows) * column_tiles,
                    .steps = count(layer.input.channels, kWidestBox) * layer.window.taps(),
                    .stages = std::min(kMaxStages, (max_bytes - kSwizzleBytes) / bytes),
                    .is_im2col = is_im2col};
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, max_bytes), "loading a kernel");
  const int blocks = std::min(p.tiles, device_attribute(cudaDevAttrMultiProcessorCount));
  return make_launch(kernel, blocks, kThreads, kSwizzleBytes + p.stages * bytes, p);
}

}  // namespace
}  // namespace gsttorch::cuda::wide

std::optional<gsttorch::cuda::Launch> gsttorch::cuda::dense_convolution(const Layer& layer, const WideTiling& tiling) {
  return wide::launch_for(layer, tiling);
}
