// Convolutions on tensor cores, with their bias, activation and residual.
#pragma once

#include <optional>

#include "cuda/operators/launch.hpp"

namespace gsttorch::cuda {

inline constexpr int kChunk = 16;  // The input channels that one instruction takes.
inline constexpr int kMostTaps = 49;

// The output channels that weights are packed for.
constexpr int packed_channels(int channels) {
  if (channels <= 16) return 16;
  return channels > 64 && channels <= 80 ? 80 : (channels + 31) / 32 * 32;
}

// The channel that a column of the product computes, so that each thread ends up with neighbouring ones.
constexpr int channel_of_column(int column, int columns) {
  const int start = column / 32 * 32;
  const int run = start + 32 <= columns ? 8 : 4;
  return start + column % 8 / 2 * run + column % 32 / 8 * 2 + column % 2;
}

// How the work is divided. It changes the speed, but no bit of the result.
struct Tiling {
  int columns = 32;       // Output channels to a block of threads: 16, 32, 64, 80, 96 or 128.
  int warpgroups = 1;     // Of four warps that multiply: 1 or 2.
  int blocks = 1;         // Of 64 pixels to a team: 1 or 2.
  int depth = 1;          // Chunks to a stage: 1, 2 or 4.
  int stages = 2;         // Up to 8.
  bool resident = false;  // All the weights stay in shared memory.
};

// The weights are [chunks, taps, 2, columns, 8] and the bias is [columns]. Both strides are 1, or both are 2.
// Nothing if the tiling does not fit the current GPU.
std::optional<Launch> dense_convolution(const Layer& layer, const Tiling& tiling);

// For the first layer: the input has three channels and no padding, and the stride along a row is 2. A row of the
// window is then a run of values, which is widened to whole words.
struct StemRow {
  int lead;  // Values before the window's first: 0 or 1.
  int words;

  constexpr explicit StemRow(const WindowAxis& x) : lead(x.padding % 2), words((lead + 3 * x.size + 1) / 2) {}
};

// The weights are as above, for a 1x1 convolution whose input channels are those rows, one after another.
Launch stem_convolution(const Layer& layer);

// The weights are [taps, channels] and the bias [channels], with channels rounded up to whole groups.
Launch depthwise_convolution(const Layer& layer);

Launch pooling(const Layer& layer, bool average);

}  // namespace gsttorch::cuda
