// The implicit GEMM of a dense convolution: its index mapping, kernel arguments and shared memory layout. GEMM rows (M)
// are output pixels, columns (N) are output channels, and K runs over input channels and filter taps.
//
// Each image is cut into vertical strips. The padded rows of all strips of all images are flattened into one sequence
// of positions. Each filter tap then reads that sequence at a constant offset. So a tile's input is loaded into shared
// memory once, and serves as the A operand of every tap, with no im2col. At stride 2 the input is split into four such
// sequences, called planes, by the parity of x and y.
#pragma once

#include <cuda.h>

#include "cuda/operators/async_copy.hpp"
#include "cuda/operators/convolution.hpp"

namespace gsttorch::cuda::dense {

inline constexpr int kWarpgroup = 4 * kWarp;
inline constexpr int kMmaM = 64;
inline constexpr int kVectorBytes = 16;  // One group of kChannelGroup fp16 channels.
inline constexpr int kMaxStages = 8;
inline constexpr int kMaxChunksPerStage = 4;
inline constexpr int kMaxColumns = 128;
inline constexpr int kStripWidth = 20;      // Narrow strips keep a tile's halo rows short.
inline constexpr int kSwizzleBytes = 1024;  // The period of the swizzle pattern.

// Maps a position in the flattened sequence to a pixel.
struct FlatLayout {
  FastDivmod pitch;  // Positions per row, including padding.
  FastDivmod rows;   // Rows per strip, including padding.
  FastDivmod strips;
  int strip_width;

  struct Pixel {
    int image, y, x;
    bool in_strip;

    __device__ bool is_in(const Images& images) const {
      return in_strip && image < images.count && y < images.height && x < images.width;
    }
  };

  __device__ Pixel pixel_at(int position) const {
    const int column = pitch.divmod(position);
    const int y = rows.divmod(position);
    const int strip = strips.divmod(position);
    return {position, y, strip * strip_width + column, column < strip_width};
  }
};

struct Arguments {
  Layer layer;
  FlatLayout flat;
  int row_tiles;
  int tile_rows;
  int column_tiles;
  int columns;  // The GEMM's N.
  int chunks;
  int chunks_per_stage;
  int k_tiles;  // Main loop iterations per output tile. Each one consumes a stage.
  int stages;
  bool resident;
  int plane_bits;  // log2 of the number of planes: 0 or 2.
  int plane_pitch;
  int input_pixels;  // Per tile, including the halo.
  int group_bits;    // log2 of the number of channel groups in a stage.
  int input_bytes;   // Per stage.
  int weight_bytes;  // Per stage.
  int weights_offset;
  int tables_offset;
  bool use_tma;
  CUtensorMap tensor_map;                 // Valid if use_tma is set.
  std::array<int, kMaxTaps> tap_offsets;  // In positions.
  // The start of the A operand within a stage, in vectors, for each chunk and tap.
  std::array<int, kMaxTaps * kMaxChunksPerStage> a_offsets;

  // Returns a tile's first position. Tiles are numbered in the order in which they are processed.
  __device__ int start_of(int tile) const { return (layer.backwards ? row_tiles - 1 - tile : tile) * tile_rows; }
};

struct SharedStorage {
  std::array<MBarrier, kMaxStages> full;
  std::array<MBarrier, kMaxStages> empty;
  alignas(8) std::array<float, kMaxColumns> bias;
};

// A thread's place in the circular buffer of stages.
struct PipelineState {
  int stage = 0;
  int phase = 0;

  __device__ void advance(int stages) {
    if (++stage < stages) return;
    stage = 0;
    ++phase;
  }
};

// Applies the XOR swizzle of TMA and wgmma, which spreads one channel group of eight pixels over different banks.
// Stages must start on multiples of kSwizzleBytes.
__device__ inline unsigned swizzled(const Arguments& p, unsigned address) {
  return address ^ (address >> 3 & ((kVectorBytes << p.group_bits) - kVectorBytes));
}

__device__ inline unsigned vector_offset(const Arguments& p, int position, int group) {
  return (position << p.group_bits | group) * kVectorBytes;
}

inline int round_up(int value, int multiple) {
  return static_cast<int>(blocks_for(value, multiple)) * multiple;
}

inline bool is_pointwise(const Layer& layer) {
  const Window& window = layer.window;
  return window.taps() == 1 && window.x.stride == 1 && window.x.padding == 0 && window.y.padding == 0 &&
         layer.output.height == layer.input.height && layer.output.width == layer.input.width;
}

inline int halo_of(const WindowAxis& axis) {
  return (axis.extent() - 1) / axis.stride;
}

// If the padding is symmetric, the padding after one row or image also serves as the padding before the next.
inline int padded_length(const WindowAxis& axis, int inputs, int outputs, bool is_unsplit) {
  const bool shares_padding = is_unsplit && axis.stride == 1 && outputs == inputs && halo_of(axis) == 2 * axis.padding;
  return outputs + (shares_padding ? axis.padding : halo_of(axis));
}

inline FlatLayout flat_layout_for(const Layer& layer) {
  const auto& [y, x] = layer.window;
  const int strips = halo_of(x) + halo_of(y) == 0 ? 1 : static_cast<int>(blocks_for(layer.output.width, kStripWidth));
  const int width = static_cast<int>(blocks_for(layer.output.width, strips));
  return {padded_length(x, layer.input.width, width, strips == 1),
          padded_length(y, layer.input.height, layer.output.height, true), strips, width};
}

inline Arguments arguments_for(const Layer& layer, const Tiling& tiling) {
  const auto& [y, x] = layer.window;
  Arguments p{layer, flat_layout_for(layer)};
  const int pitch = p.flat.pitch.value();
  p.tile_rows = tiling.warpgroups * tiling.m_blocks * kMmaM;
  p.row_tiles = static_cast<int>(
      blocks_for(layer.output.count * p.flat.strips.value() * p.flat.rows.value() * pitch, p.tile_rows));
  p.columns = packed_channels(layer.output.channels);
  p.column_tiles = static_cast<int>(blocks_for(p.columns, tiling.columns));
  p.chunks = static_cast<int>(blocks_for(layer.input.channels, kChunk));
  p.chunks_per_stage = tiling.chunks_per_stage;
  p.k_tiles = static_cast<int>(blocks_for(p.chunks, p.chunks_per_stage));
  p.stages = tiling.stages;
  p.resident = tiling.resident;

  const int length = p.tile_rows + halo_of(y) * pitch + halo_of(x);
  p.plane_bits = x.stride == 2 && layer.window.taps() > 1 ? 2 : 0;
  p.plane_pitch = p.plane_bits == 0 ? length : length | 1;
  p.input_pixels = length << p.plane_bits;
  p.group_bits = std::bit_width(static_cast<unsigned>(p.chunks_per_stage));
  for (int tap = 0; tap < layer.window.taps(); ++tap) {
    const int dy = tap / x.size * y.dilation;
    const int dx = tap % x.size * x.dilation;
    p.tap_offsets.at(tap) = (dy % y.stride * 2 + dx % x.stride) * p.plane_pitch + dy / y.stride * pitch + dx / x.stride;
    for (int chunk = 0; chunk < p.chunks_per_stage; ++chunk) {
      p.a_offsets.at(chunk * layer.window.taps() + tap) = (p.tap_offsets[tap] << p.group_bits) + 2 * chunk;
    }
  }
  p.input_bytes = round_up((p.plane_pitch << p.plane_bits << p.group_bits) * kVectorBytes, kSwizzleBytes);
  p.weight_bytes = p.chunks_per_stage * layer.window.taps() * 2 * tiling.columns * kVectorBytes;
  p.weights_offset = p.stages * p.input_bytes;
  p.tables_offset = p.weights_offset + (p.resident ? p.k_tiles : p.stages) * p.weight_bytes;
  return p;
}

}  // namespace gsttorch::cuda::dense
