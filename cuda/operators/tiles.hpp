// How a dense convolution is laid out.
//
// A picture is cut into strips, and the padded rows of all strips of all pictures are counted off as one line of
// positions. Each tap of the window then reads the same line at a fixed distance, so a tile's input is copied to shared
// memory once, and multiplied there in place for every tap. At stride 2 there are four lines, by the parity of x and y.
#pragma once

#include <cuda.h>

#include "cuda/operators/convolution.hpp"
#include "cuda/operators/handover.hpp"

namespace gsttorch::cuda::dense {

inline constexpr int kTeam = 4 * kWarp;
inline constexpr int kBlockRows = 64;
inline constexpr int kUnit = 16;  // Bytes of one group of channels.
inline constexpr int kMostStages = 8;
inline constexpr int kMostDepth = 4;
inline constexpr int kMostColumns = 128;
inline constexpr int kStripWidth = 20;      // Narrow strips keep the rows that a tile shares with its neighbours short.
inline constexpr int kPatternBytes = 1024;  // After which the swizzle repeats.

struct Line {
  Divisor pitch;  // Positions to a row.
  Divisor rows;   // To a strip.
  Divisor strips;
  int strip_width;

  struct Place {
    int image, y, x;
    bool in_strip;

    __device__ bool is_in(const Images& images) const {
      return in_strip && image < images.count && y < images.height && x < images.width;
    }
  };

  __device__ Place place_of(int position) const {
    const int column = pitch.take(position);
    const int y = rows.take(position);
    const int strip = strips.take(position);
    return {position, y, strip * strip_width + column, column < strip_width};
  }
};

struct Arguments {
  Layer layer;
  Line line;
  int tiles;
  int tile_rows;
  int column_ranges;
  int columns;  // Of the packed weights.
  int chunks;
  int depth;
  int steps;  // To a tile.
  int stages;
  bool resident;
  int line_bits;  // 0 for one line, 2 for four.
  int line_pitch;
  int entries;     // The pixels that a tile reads.
  int group_bits;  // Of the groups of channels in a stage.
  int input_bytes;
  int weight_bytes;  // Both of one stage.
  int weights_at;
  int tables_at;
  bool in_bulk;
  CUtensorMap pixels;  // If so.
  std::array<int, kMostTaps> tap_distance;
  std::array<int, kMostTaps * kMostDepth> product_units;  // Where each tap of each chunk starts within a stage.

  // Tiles are numbered in the order in which they are taken.
  __device__ int start_of(int tile) const { return (layer.backwards ? tiles - 1 - tile : tile) * tile_rows; }
};

struct Control {
  std::array<Barrier, kMostStages> filled;
  std::array<Barrier, kMostStages> emptied;
  alignas(8) std::array<float, kMostColumns> bias;
};

struct Ring {
  int slot = 0;
  int round = 0;

  __device__ void advance(int stages) {
    if (++slot < stages) return;
    slot = 0;
    ++round;
  }
};

// A pixel's groups are shuffled, in the way that Hopper undoes, so that eight pixels' lie in different banks. Stages
// start on multiples of kPatternBytes.
__device__ inline unsigned shuffled(const Arguments& p, unsigned address) {
  return address ^ (address >> 3 & ((kUnit << p.group_bits) - kUnit));
}

__device__ inline unsigned unit_offset(const Arguments& p, int position, int group) {
  return (position << p.group_bits | group) * kUnit;
}

inline int rounded_up(int value, int multiple) {
  return static_cast<int>(blocks_for(value, multiple)) * multiple;
}

inline int reach_of(const WindowAxis& sweep) {
  return (sweep.extent() - 1) / sweep.stride;
}

// Where the padding is the same on both sides, that after one row or picture can serve as that before the next.
inline int span_of(const WindowAxis& sweep, int outputs, bool is_whole) {
  const bool shares = is_whole && sweep.stride == 1 && reach_of(sweep) == 2 * sweep.padding;
  return outputs + (shares ? sweep.padding : reach_of(sweep));
}

inline Line line_for(const Layer& layer) {
  const auto& [y, x] = layer.window;
  const int strips = reach_of(x) + reach_of(y) == 0 ? 1 : static_cast<int>(blocks_for(layer.output.width, kStripWidth));
  const int width = static_cast<int>(blocks_for(layer.output.width, strips));
  return {span_of(x, width, strips == 1), span_of(y, layer.output.height, true), strips, width};
}

inline Arguments arguments_for(const Layer& layer, const Tiling& tiling) {
  const auto& [y, x] = layer.window;
  Arguments p{layer, line_for(layer)};
  const int pitch = p.line.pitch.value();
  p.tile_rows = tiling.warpgroups * tiling.blocks * kBlockRows;
  p.tiles = static_cast<int>(
      blocks_for(layer.output.count * p.line.strips.value() * p.line.rows.value() * pitch, p.tile_rows));
  p.columns = packed_channels(layer.output.channels);
  p.column_ranges = static_cast<int>(blocks_for(p.columns, tiling.columns));
  p.chunks = static_cast<int>(blocks_for(layer.input.channels, kChunk));
  p.depth = tiling.depth;
  p.steps = static_cast<int>(blocks_for(p.chunks, p.depth));
  p.stages = tiling.stages;
  p.resident = tiling.resident;

  const int length = p.tile_rows + reach_of(y) * pitch + reach_of(x);
  p.line_bits = x.stride == 2 && layer.window.taps() > 1 ? 2 : 0;
  p.line_pitch = p.line_bits == 0 ? length : length | 1;
  p.entries = length << p.line_bits;
  p.group_bits = std::bit_width(static_cast<unsigned>(p.depth));
  for (int tap = 0; tap < layer.window.taps(); ++tap) {
    const int down = tap / x.size * y.dilation;
    const int across = tap % x.size * x.dilation;
    p.tap_distance.at(tap) =
        (down % y.stride * 2 + across % x.stride) * p.line_pitch + down / y.stride * pitch + across / x.stride;
    for (int chunk = 0; chunk < p.depth; ++chunk) {
      p.product_units.at(chunk * layer.window.taps() + tap) = (p.tap_distance[tap] << p.group_bits) + 2 * chunk;
    }
  }
  p.input_bytes = rounded_up((p.line_pitch << p.line_bits << p.group_bits) * kUnit, kPatternBytes);
  p.weight_bytes = p.depth * layer.window.taps() * 2 * tiling.columns * kUnit;
  p.weights_at = p.stages * p.input_bytes;
  p.tables_at = p.weights_at + (p.resident ? p.steps : p.stages) * p.weight_bytes;
  return p;
}

}  // namespace gsttorch::cuda::dense
