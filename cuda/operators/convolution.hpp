// Convolution and pooling kernels. A convolution's epilogue applies its bias, activation and residual.
#pragma once

#include <optional>

#include "cuda/operators/launch.hpp"

namespace gsttorch::cuda {

inline constexpr int kChunk = 16;  // Input channels in a chunk, which is the K of one MMA instruction.
inline constexpr int kMaxTaps = 49;

// Returns the GEMM's N: the output channels, padded to a width that the kernels have.
constexpr int packed_channels(int channels) {
  if (channels <= 16) return 16;
  return channels > 64 && channels <= 80 ? 80 : (channels + 31) / 32 * 32;
}

// Returns the output channel that a GEMM column computes. Columns are permuted within groups of 32, so that each
// thread's accumulators hold consecutive channels and the epilogue can store vectors.
constexpr int channel_of_column(int column, int columns) {
  const int start = column / 32 * 32;
  const int per_thread = start + 32 <= columns ? 8 : 4;
  return start + column % 8 / 2 * per_thread + column % 32 / 8 * 2 + column % 2;
}

// The tile shape and pipeline depth of a dense convolution. It affects the speed, but not a single bit of the result.
struct Tiling {
  int columns = 32;          // The tile's N, in output channels: 16, 32, 64, 80, 96 or 128.
  int warpgroups = 1;        // Consumer warpgroups: 1 or 2.
  int m_blocks = 1;          // Blocks of 64 output pixels per consumer warpgroup: 1 or 2.
  int chunks_per_stage = 1;  // 1, 2 or 4.
  int stages = 2;            // Pipeline stages: up to 8.
  bool resident = false;     // All weights stay in shared memory from one tile to the next.
};

// The weights are [chunks, taps, 2, columns, 8] and the bias is [columns]. The strides must both be 1 or both be 2.
// Returns nothing if the tiling does not fit the current GPU.
std::optional<Launch> dense_convolution(const Layer& layer, const Tiling& tiling);

// The same for the kernel of wide layers on Hopper, in which TMA loads each filter tap by itself. For a 1x1 filter, the
// result has the same bits as with a Tiling. A larger filter is summed in another order.
struct WideTiling {
  int columns = 128;  // 64, 128 or 256.
  int m_blocks = 1;   // Blocks of 64 output pixels: 1, or 2 with up to 128 columns.
};

// Returns nothing on other GPUs, and for a layer that the kernel cannot take.
std::optional<Launch> dense_convolution(const Layer& layer, const WideTiling& tiling);

// One row of the filter window in a stem, the network's first convolution. The stem's input has three channels with no
// gap between pixels, and its horizontal stride is 2. A window row is therefore contiguous in memory, and is padded to
// whole 32-bit words.
struct StemRow {
  int lead;  // Padding elements before the window's first: 0 or 1.
  int words;

  constexpr explicit StemRow(const WindowAxis& x) : lead(x.padding % 2), words((lead + 3 * x.size + 1) / 2) {}
};

// The weights are packed as for a dense 1x1 convolution whose input channels are the window's rows, concatenated.
Launch stem_convolution(const Layer& layer);

// The weights are [taps, channels] and the bias is [channels], with channels rounded up to a multiple of kChannelGroup.
Launch depthwise_convolution(const Layer& layer);

Launch pooling(const Layer& layer, bool average);

}  // namespace gsttorch::cuda
