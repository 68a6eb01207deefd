// The stem, a network's first convolution, as an implicit GEMM with mma.sync. Its input has three channels, and padding
// them to the MMA's K of 16 would move five times the bytes. So a thread block copies the input rows under its tile to
// shared memory unchanged, and each warp gathers its A fragments from them.
#include "cuda/operators/async_copy.hpp"
#include "cuda/operators/convolution.hpp"
#include "cuda/operators/mma.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kRows = 8;    // Output rows per tile. Each warp computes one.
constexpr int kBlocks = 4;  // MMA tiles of 16 pixels per output row.
constexpr int kWidth = 16 * kBlocks;
constexpr int kPixelWords = 3;  // Input words between adjacent outputs: two pixels of three fp16 values.

struct StemArguments {
  Layer layer;
  FastDivmod window_words;  // 32-bit words per row of the filter window.
  FastDivmod row_vectors;   // 16-byte vectors per row in shared memory.
  int rows;
  int left_margin;  // Elements between the start of that row and the tile's first window.
  int chunks;
  int columns;
};

__device__ void copy_rows(const StemArguments& p, const unsigned* patch) {
  const Images& input = p.layer.input;
  const int top = p.layer.window.y.source(static_cast<int>(blockIdx.y) * kRows, 0);
  const int left = 3 * p.layer.window.x.source(static_cast<int>(blockIdx.x) * kWidth, 0) - p.left_margin;
  for (int vector = static_cast<int>(threadIdx.x); vector < p.rows * p.row_vectors.value(); vector += kRows * kWarp) {
    int y = vector;
    const int value = left + p.row_vectors.divmod(y) * kChannelGroup;
    y += top;
    const bool inside = y >= 0 && y < input.height && value >= 0 && value < 3 * input.width;
    const int offset = inside ? input.offset(static_cast<int>(blockIdx.z), y, 0) + value : 0;
    cp_async(shared_address(patch + 4 * vector), input.data.get() + offset, inside ? 16 : 0);
  }
  cp_async_wait_all();
  __syncthreads();
}

// Computes 4 * Channels output channels of a warp's row. Each lane stores `Channels` of them.
template <int Channels>
__device__ void convolve(const StemArguments& p, const unsigned* row, int y, int first_column) {
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int quarter = lane % 4;
  std::array<Floats<2 * Channels>, kBlocks> acc;
#pragma unroll
  for (int i = 0; i < 2 * Channels; ++i) {
    const float bias = p.layer.bias.get()[first_column + i / 4 * 8 + 2 * quarter + i % 2];
#pragma unroll
    for (auto& block : acc) block[i] = bias;
  }
  // Words beyond the window have zero weights, so any valid address will do for them.
  const auto word_at = [&](int index) {
    const int word = p.window_words.divmod(index);
    return row + min(index, p.layer.window.y.size - 1) * 4 * p.row_vectors.value() + word + lane / 4 * kPixelWords;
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
      for (int n8 = 0; n8 < Channels / 2; ++n8) {
        mma_m16n8k16(&acc[block][4 * n8], a, weights[n8 * kWarp], weights[n8 * kWarp + 4 * p.columns]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 2 * kBlocks; ++i) {
    const int x = static_cast<int>(blockIdx.x) * kWidth + 8 * i + lane / 4;
    if (x >= p.layer.output.width) return;
    epilogue<Channels>(p.layer, accumulator_row<Channels>(acc[i / 2].data(), i % 2), {},
                       p.layer.output.offset(static_cast<int>(blockIdx.z), y, x), first_column + Channels * quarter);
  }
}

template <bool IsNarrow>
__global__ void __launch_bounds__(kRows* kWarp) stem_kernel(const __grid_constant__ StemArguments p) {
  extern __shared__ uint4 vectors[];  // NOLINT(modernize-avoid-c-arrays): its size is given at launch.
  const auto* patch = reinterpret_cast<const unsigned*>(vectors);
  wait_for_previous_kernel();
  copy_rows(p, patch);
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const int y = static_cast<int>(blockIdx.y) * kRows + warp;
  if (y >= p.layer.output.height) return;
  const unsigned* row = patch + warp * p.layer.window.y.stride * 4 * p.row_vectors.value() + p.left_margin / 2;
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
  const int left_margin = -3 * x.padding & (kChannelGroup - 1);
  const int vectors = static_cast<int>(blocks_for(left_margin / 2 + (kWidth - 1) * kPixelWords + row.words, 4));
  const StemArguments p{layer,
                        row.words,
                        vectors,
                        (kRows - 1) * y.stride + y.size,
                        left_margin,
                        static_cast<int>(blocks_for(2 * row.words * y.size, kChunk)),
                        packed_channels(layer.output.channels)};
  const dim3 grid(blocks_for(layer.output.width, kWidth), blocks_for(layer.output.height, kRows), layer.output.count);
  return make_launch(p.columns < 32 ? stem_kernel<true> : stem_kernel<false>, grid, kRows * kWarp,
                     p.rows * vectors * 16, p);
}

}  // namespace gsttorch::cuda
