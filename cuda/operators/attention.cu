// Attention in one pass over the keys, with the running softmax of FlashAttention. Each warp keeps its queries, their
// scores and their sums in registers. The keys and the values pass through shared memory, a tile at a time.
#include <cmath>
#include <numbers>

#include "cuda/operators/async_copy.hpp"
#include "cuda/operators/head_tensor.hpp"
#include "cuda/operators/mma.hpp"
#include "cuda/operators/transformer.hpp"

namespace gsttorch::cuda::flash {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarp;
constexpr int kKeyTile = 64;
constexpr int kSide = 16;  // The M and the K of one MMA.
constexpr float kLog2E = std::numbers::log2e_v<float>;

struct Arguments {
  HeadTensor query;
  HeadTensor key;
  HeadTensor value;
  HeadTensor mask;
  HeadTensor output;
  FastDivmod query_tiles;
  FastDivmod heads;
  int queries;
  int keys;
  int depth;    // The channels of a query or a key.
  int width;    // Those of a value.
  float scale;  // For powers of 2.
};

// A tile of keys or values. The padding spreads eight rows over all the banks.
template <int Channels>
struct alignas(16) Tile {
  static constexpr int kPitch = Channels + kChannelGroup;
  std::array<HalfBits, kKeyTile * kPitch> halves;

  __device__ unsigned address(int row, int column) const { return shared_address(&halves[row * kPitch + column]); }

  // What lies past `rows` or `channels` is zero.
  __device__ void load(const HalfBits* from, int stride, int rows, int channels) {
    constexpr int kVectors = Channels / kChannelGroup;
#pragma unroll
    for (int first = 0; first < kKeyTile * kVectors; first += kThreads) {
      const int vector = first + static_cast<int>(threadIdx.x);
      const int row = vector / kVectors;
      const int column = vector % kVectors * kChannelGroup;
      const bool exists = row < rows && column < channels;
      cp_async(address(row, column), from + (exists ? row * stride + column : 0), exists ? 16 : 0);
    }
  }
};

__device__ float power_of_two(float exponent) {
  float power = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

__device__ unsigned pair_of(float low, float high) {
  return std::bit_cast<unsigned>(static_cast<__half2_raw>(__floats2half2_rn(low, high)));
}

// Combines a value over the four lanes that share a row.
template <class Combine>
__device__ float over_row(float value, const Combine& combine) {
  value = combine(value, __shfl_xor_sync(~0U, value, 1));
  return combine(value, __shfl_xor_sync(~0U, value, 2));
}

// What a lane holds of 16 queries. Accumulator i is in row i / 2 % 2 * 8 + lane / 4, and in the column below.
template <int Depth, int Width>
struct QueryBlock {
  std::array<Fragment, Depth / kSide> queries;
  Floats<kKeyTile / 2> scores;
  Floats<Width / 2> sums{};
  Floats<2> maxima{-INFINITY, -INFINITY};
  Floats<2> totals{};  // Of this lane's columns only.
  int first_row = 0;

  __device__ static int column_of(int i) { return i / 4 * 8 + static_cast<int>(threadIdx.x % 4) * 2 + i % 2; }
  __device__ int row_of(int half) const { return first_row + half * 8 + static_cast<int>(threadIdx.x % kWarp / 4); }

  __device__ void load(const Arguments& p, int picture, int head) {
#pragma unroll
    for (int i = 0; i < Depth / 4; ++i) {
      const int column = column_of(2 * i);
      const HalfBits* row = p.query.halves(p.query.offset(picture, head, min(row_of(i % 2), p.queries - 1)));
      queries[i / 4][i % 4] = column < p.depth ? *reinterpret_cast<const unsigned*>(row + column) : 0;
    }
  }

  // Scales the scores, and adds the mask. A finite mask must stay finite.
  __device__ void add_mask(const Arguments& p, int picture, int head, int first_key) {
#pragma unroll
    for (int i = 0; i < kKeyTile / 2; ++i) {
      const float mask = p.mask.load(p.mask.offset(picture, head, min(row_of(i / 2 % 2), p.queries - 1)) +
                                     min(first_key + column_of(i), p.keys - 1) * p.mask.strides[3]);
      scores[i] = fmaf(scores[i], p.scale, mask == -INFINITY ? mask : fmaxf(mask, -1e30F) * kLog2E);
    }
  }

  // Turns the scores into weights, and rescales what has been summed under a lower maximum.
  __device__ void take_powers(float scale, int keys) {
    if (keys < kKeyTile) {
#pragma unroll
      for (int i = 0; i < kKeyTile / 2; ++i) scores[i] = column_of(i) < keys ? scores[i] : -INFINITY;
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto index = [&](int i) { return i / 2 * 4 + half * 2 + i % 2; };
      float maximum = maxima[half];
#pragma unroll
      for (int i = 0; i < kKeyTile / 4; ++i) maximum = fmaxf(maximum, scores[index(i)]);
      maximum = over_row(maximum, [](float a, float b) { return fmaxf(a, b); });
      const float shift = maximum == -INFINITY ? 0 : -maximum * scale;
      const float fading = power_of_two(fmaf(maxima[half], scale, shift));
      maxima[half] = maximum;
      totals[half] *= fading;
#pragma unroll
      for (int i = 0; i < Width / 4; ++i) sums[index(i)] *= fading;
#pragma unroll
      for (int i = 0; i < kKeyTile / 4; ++i)
        totals[half] += scores[index(i)] = power_of_two(fmaf(scores[index(i)], scale, shift));
    }
  }

  // The weights of 16 keys, as the A operand of an MMA.
  __device__ Fragment weights(int first_key) const {
    const float* own = &scores[first_key / 2];
    return {pair_of(own[0], own[1]), pair_of(own[2], own[3]), pair_of(own[4], own[5]), pair_of(own[6], own[7])};
  }

  __device__ void store(const Arguments& p, int picture, int head) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float total = over_row(totals[half], [](float a, float b) { return a + b; });
      const float gain = total == 0 ? 0 : 1 / total;
      if (row_of(half) >= p.queries) continue;
      HalfBits* row = p.output.halves(p.output.offset(picture, head, row_of(half)));
#pragma unroll
      for (int i = half * 2; i < Width / 2; i += 4) {
        if (column_of(i) < p.width)
          *reinterpret_cast<unsigned*>(row + column_of(i)) = pair_of(sums[i] * gain, sums[i + 1] * gain);
      }
    }
  }
};

template <int Depth, int Width, std::size_t Blocks>
__device__ void multiply_by_keys(std::array<QueryBlock<Depth, Width>, Blocks>& blocks, const Tile<Depth>& keys,
                                 int count) {
  const int lane = static_cast<int>(threadIdx.x % kWarp);
#pragma unroll
  for (auto& block : blocks) block.scores = {};
#pragma unroll
  for (int i = 0; i < Depth / kSide * (kKeyTile / kSide); ++i) {
    const int chunk = i % (Depth / kSide);
    const int key = i / (Depth / kSide) * kSide;
    if (key >= count) break;
    const Fragment b = ldmatrix_x4(keys.address(key + lane / 16 * 8 + lane % 8, chunk * kSide + lane / 8 % 2 * 8));
#pragma unroll
    for (auto& block : blocks) {
      mma_m16n8k16(&block.scores[key / 2], block.queries[chunk], b[0], b[1]);
      mma_m16n8k16(&block.scores[key / 2 + 4], block.queries[chunk], b[2], b[3]);
    }
  }
}

template <int Depth, int Width, std::size_t Blocks>
__device__ void add_values(std::array<QueryBlock<Depth, Width>, Blocks>& blocks, const Tile<Width>& values, int count) {
  const int lane = static_cast<int>(threadIdx.x % kWarp);
#pragma unroll
  for (int i = 0; i < kKeyTile / kSide * (Width / kSide); ++i) {
    const int key = i / (Width / kSide) * kSide;
    const int column = i % (Width / kSide) * kSide;
    if (key >= count) break;
    const Fragment b = ldmatrix_x4_transposed(values.address(key + lane % 16, column + lane / 16 * 8));
#pragma unroll
    for (auto& block : blocks) {
      const Fragment a = block.weights(key);
      mma_m16n8k16(&block.sums[column / 2], a, b[0], b[1]);
      mma_m16n8k16(&block.sums[column / 2 + 4], a, b[2], b[3]);
    }
  }
}

// A warp has `Blocks` blocks of queries. That number affects the speed, but not a single bit of the result.
template <int Depth, int Width, int Blocks>
__global__ void __launch_bounds__(kThreads) attention_kernel(const __grid_constant__ Arguments p) {
  __shared__ std::array<Tile<Depth>, 2> keys;
  __shared__ std::array<Tile<Width>, 2> values;
  int picture = static_cast<int>(blockIdx.x);
  const int first_row =
      (p.query_tiles.divmod(picture) * kWarps + static_cast<int>(threadIdx.x / kWarp)) * Blocks * kSide;
  const int head = p.heads.divmod(picture);
  const auto load_tile = [&](int first, int stage) {
    keys[stage].load(p.key.halves(p.key.offset(picture, head, first)), p.key.strides[2], p.keys - first, p.depth);
    values[stage].load(p.value.halves(p.value.offset(picture, head, first)), p.value.strides[2], p.keys - first,
                       p.width);
  };
  wait_for_previous_kernel();
  load_tile(0, 0);
  std::array<QueryBlock<Depth, Width>, Blocks> blocks;
#pragma unroll
  for (int i = 0; i < Blocks; ++i) {
    blocks[i].first_row = first_row + i * kSide;
    blocks[i].load(p, picture, head);
  }
  const bool is_masked = p.mask.data != nullptr;
  for (int first = 0, stage = 0; first < p.keys; first += kKeyTile, stage ^= 1) {
    cp_async_wait_all();
    __syncthreads();  // This tile has arrived, and every warp has finished with the one before.
    if (first + kKeyTile < p.keys) load_tile(first + kKeyTile, stage ^ 1);
    if (first_row >= p.queries) continue;
    const auto take_keys = [&](int count) {
      multiply_by_keys(blocks, keys[stage], count);
#pragma unroll
      for (auto& block : blocks) {
        if (is_masked) block.add_mask(p, picture, head, first);
        block.take_powers(is_masked ? 1 : p.scale, count);
      }
      add_values(blocks, values[stage], count);
    };
    // A whole tile gets code without branches.
    first + kKeyTile <= p.keys ? take_keys(kKeyTile) : take_keys(p.keys - first);
  }
#pragma unroll
  for (const auto& block : blocks) block.store(p, picture, head);
}

template <int Blocks>
Launch launch_with(Arguments p, int pictures) {
  constexpr int kNarrow = kMaxHeadChannels / 2;
  constexpr int kWide = kMaxHeadChannels;
  auto* kernel = attention_kernel<kWide, kWide, Blocks>;
  if (p.depth <= kNarrow)
    kernel = p.width <= kNarrow ? attention_kernel<kNarrow, kNarrow, Blocks> : attention_kernel<kNarrow, kWide, Blocks>;
  p.query_tiles = static_cast<int>(blocks_for(p.queries, kWarps * Blocks * kSide));
  return make_launch(kernel, pictures * p.heads.value() * p.query_tiles.value(), kThreads, 0, p);
}

}  // namespace
}  // namespace gsttorch::cuda::flash

namespace gsttorch::cuda {

Launch attention(const Extents& key_shape, const Extents& output_shape, float scale, std::span<const Strided> inputs,
                 const Strided& output) {
  const auto size = [](std::int64_t extent) { return static_cast<int>(extent); };
  const flash::Arguments p{.query = HeadTensor(inputs[0]),
                           .key = HeadTensor(inputs[1]),
                           .value = HeadTensor(inputs[2]),
                           .mask = inputs.size() > 3 ? HeadTensor(inputs[3]) : HeadTensor(),
                           .output = HeadTensor(output),
                           .heads = size(output_shape[1]),
                           .queries = size(output_shape[2]),
                           .keys = size(key_shape[2]),
                           .depth = size(key_shape[3]),
                           .width = size(output_shape[3]),
                           .scale = scale * flash::kLog2E};
  // Two blocks for each warp halve the reads of shared memory, but need enough queries to fill the GPU.
  constexpr std::int64_t kManyQueries = 1 << 16;
  const bool has_many = output_shape[0] * output_shape[1] * output_shape[2] >= kManyQueries && p.queries > 256 + 64;
  return has_many ? flash::launch_with<2>(p, size(output_shape[0])) : flash::launch_with<1>(p, size(output_shape[0]));
}

}  // namespace gsttorch::cuda
