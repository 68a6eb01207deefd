// Padding three channels to sixteen would move five times the bytes. Here a block copies the rows under its tile as
// they are, and each warp picks its operands out of them.
#include "cuda/operators/convolution.hpp"
#include "cuda/operators/handover.hpp"
#include "cuda/operators/tensor_cores.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kRows = 8;  // A warp to each.
constexpr int kBlocks = 4;
constexpr int kWidth = 16 * kBlocks;
constexpr int kPixelWords = 3;  // From one output to the next: two pixels of three values.

struct StemArguments {
  Layer layer;
  Divisor window_words;  // Of one row of the window.
  Divisor row_units;     // Of one row in shared memory, in groups of eight values.
  int rows;
  int skipped;  // Values from the start of that row to the tile's first window.
  int chunks;
  int columns;
};

__device__ void copy_rows(const StemArguments& p, const unsigned* patch) {
  const Images& input = p.layer.input;
  const int top = p.layer.window.y.source(static_cast<int>(blockIdx.y) * kRows, 0);
  const int left = 3 * p.layer.window.x.source(static_cast<int>(blockIdx.x) * kWidth, 0) - p.skipped;
  for (int unit = static_cast<int>(threadIdx.x); unit < p.rows * p.row_units.value(); unit += kRows * kWarp) {
    int y = unit;
    const int value = left + p.row_units.take(y) * kChannelGroup;
    y += top;
    const bool inside = y >= 0 && y < input.height && value >= 0 && value < 3 * input.width;
    const int offset = inside ? input.offset(static_cast<int>(blockIdx.z), y, 0) + value : 0;
    copy_in(shared_address(patch + 4 * unit), input.data.get() + offset, inside ? 16 : 0);
  }
  await_own_copies();
  __syncthreads();
}

// Computes 4 * Run channels of a warp's row.
template <int Run>
__device__ void convolve(const StemArguments& p, const unsigned* row, int y, int first_column) {
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int quarter = lane % 4;
  std::array<Floats<2 * Run>, kBlocks> sums;
#pragma unroll
  for (int i = 0; i < 2 * Run; ++i) {
    const float bias = p.layer.bias.get()[first_column + i / 4 * 8 + 2 * quarter + i % 2];
#pragma unroll
    for (auto& block : sums) block[i] = bias;
  }
  // Words past the window's last have no weight, so any will do.
  const auto word_at = [&](int index) {
    const int along = p.window_words.take(index);
    return row + min(index, p.layer.window.y.size - 1) * 4 * p.row_units.value() + along + lane / 4 * kPixelWords;
  };
  for (int chunk = 0; chunk < p.chunks; ++chunk) {
    const unsigned* low = word_at(8 * chunk + quarter);
    const unsigned* high = word_at(8 * chunk + 4 + quarter);
    const unsigned* weights =
        reinterpret_cast<const unsigned*>(p.layer.weights.get()) + (2 * chunk * p.columns + first_column) * 4 + lane;
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
      const int upper = 16 * block * kPixelWords;
      const int lower = upper + 8 * kPixelWords;
      const Fragment a{low[upper], low[lower], high[upper], high[lower]};
#pragma unroll
      for (int eight = 0; eight < Run / 2; ++eight) {
        multiply_in_warp(&sums[block][4 * eight], a, weights[eight * kWarp], weights[eight * kWarp + 4 * p.columns]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 2 * kBlocks; ++i) {
    const int x = static_cast<int>(blockIdx.x) * kWidth + 8 * i + lane / 4;
    if (x >= p.layer.output.width) return;
    finish<Run>(p.layer, row_of<Run>(sums[i / 2].data(), i % 2), {},
                p.layer.output.offset(static_cast<int>(blockIdx.z), y, x), first_column + Run * quarter);
  }
}

template <bool IsNarrow>
__global__ void __launch_bounds__(kRows* kWarp) stem_kernel(const __grid_constant__ StemArguments p) {
  extern __shared__ uint4 units[];  // NOLINT(modernize-avoid-c-arrays): its size is given at launch.
  const auto* patch = reinterpret_cast<const unsigned*>(units);
  await_turn();
  copy_rows(p, patch);
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const int y = static_cast<int>(blockIdx.y) * kRows + warp;
  if (y >= p.layer.output.height) return;
  const unsigned* row = patch + warp * p.layer.window.y.stride * 4 * p.row_units.value() + p.skipped / 2;
  int column = 0;
  for (; !IsNarrow && column + 32 <= p.columns; column += 32) {
    convolve<8>(p, row, y, column);
    __syncwarp();
  }
  if (column < p.columns) convolve<4>(p, row, y, column);
}

}  // namespace

Launch stem_convolution(const Layer& layer) {
  const auto& [y, x] = layer.window;
  const StemRow row(x);
  const int skipped = -3 * x.padding & (kChannelGroup - 1);
  const int units = static_cast<int>(blocks_for(skipped / 2 + (kWidth - 1) * kPixelWords + row.words, 4));
  const StemArguments p{layer,
                        row.words,
                        units,
                        (kRows - 1) * y.stride + y.size,
                        skipped,
                        static_cast<int>(blocks_for(2 * row.words * y.size, kChunk)),
                        packed_channels(layer.output.channels)};
  const dim3 grid(blocks_for(layer.output.width, kWidth), blocks_for(layer.output.height, kRows), layer.output.count);
  return bind(p.columns < 32 ? stem_kernel<true> : stem_kernel<false>, grid, kRows * kWarp, p.rows * units * 16, p);
}

}  // namespace gsttorch::cuda
