// A register-blocked GEMM. The microkernel broadcasts elements of A, which is not packed, and multiplies them by the
// vectors of a packed panel of B. The loop around it blocks K for the L1 cache.
#include "engine/backends/cpu/gemm.hpp"

#include "engine/backends/cpu/layer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/gemm.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

constexpr bool kHasManyRegisters = kLanes == kMaxLanes;  // AVX-512 has 32 vector registers, and the others have 16.
constexpr int kPreferredVectors = kHasManyRegisters ? 4 : 2;
constexpr int kMaxVectors = kPreferredVectors + 1;

// The accumulators must fit in the registers, together with one row of B and one broadcast element of A.
constexpr int max_rows(int vectors) {
  return std::min(8, ((kHasManyRegisters ? 32 : 16) - vectors - 1) / vectors);
}

// The operands of one call of the microkernel.
struct Tile {
  const float* rows;
  std::ptrdiff_t stride;
  const float* weights;
  float* acc;
  int width;  // The row stride of both `weights` and `acc`.
  int depth;
  bool accumulate;  // `acc` already holds the result of earlier K blocks.
};

template <int Rows, int Vectors>
void microkernel(const Tile& tile) {
  std::array<std::array<Vector, Vectors>, Rows> acc;
  const std::ptrdiff_t width = tile.width;
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i)
    acc[i / Vectors][i % Vectors] =
        tile.accumulate ? load(tile.acc + i / Vectors * width + i % Vectors * kLanes) : broadcast(0);
  const float* weights = tile.weights;
  for (std::ptrdiff_t k = 0; k < tile.depth; ++k, weights += width) {
    std::array<Vector, Vectors> b;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) b[v] = load(weights + v * kLanes);
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const Vector value = broadcast(tile.rows[row * tile.stride + k]);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) acc[row][v] = hn::MulAdd(value, b[v], acc[row][v]);
    }
  }
  float* const results = tile.acc;
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i)
    store(acc[i / Vectors][i % Vectors], results + i / Vectors * width + i % Vectors * kLanes);
}

template <int Vectors, int Rows = max_rows(Vectors)>
HWY_INLINE void dispatch_microkernel(const Tile& tile, int rows) {
  if (rows == Rows) return microkernel<Rows, Vectors>(tile);
  if constexpr (Rows > 1) dispatch_microkernel<Vectors, Rows - 1>(tile, rows);
}

template <int Vectors = kMaxVectors>
void gemm_panel(const Tile& whole, int count, int vectors) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return gemm_panel<Vectors - 1>(whole, count, vectors);
  }
  // A K block of the panel stays in the L1 cache while the rows of A stream past it.
  const int k_block = ceil_div(whole.depth, ceil_div(whole.depth * whole.width, 8192));
  const int tiles = ceil_div(count, max_rows(Vectors));
  const int min_rows = count / tiles;
  const int remainder = count % tiles;
  for (int start = 0; start < whole.depth; start += k_block) {
    Tile tile{whole.rows + start, whole.stride, whole.weights + std::ptrdiff_t{start} * whole.width,
              whole.acc,          whole.width,  std::min(k_block, whole.depth - start),
              start > 0};
    for (int i = 0; i < tiles; ++i) {
      const int rows = min_rows + (i < remainder ? 1 : 0);
      dispatch_microkernel<Vectors>(tile, rows);
      tile.rows += rows * tile.stride;
      tile.acc += rows * tile.width;
    }
  }
}

int panel_width_for(int columns) {
  const int vectors = ceil_div(columns, kLanes);
  return kLanes * (vectors <= kMaxVectors ? vectors : ceil_div(vectors, ceil_div(vectors, kPreferredVectors)));
}

void gemm(const float* rows, std::ptrdiff_t stride, int count, const float* weights, int depth, int width, int columns,
          float* acc) {
  gemm_panel({rows, stride, weights, acc, width, depth, false}, count, ceil_div(columns, kLanes));
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(panel_width_for);
HWY_EXPORT(gemm);

PackedWeights::PackedWeights(std::span<const float> values, int depth, int columns)
    : depth_(depth),
      columns_(columns),
      panel_width_(HWY_DYNAMIC_DISPATCH(panel_width_for)(columns)),
      values_(aligned_floats(std::size_t{1} * panels() * depth * panel_width_)) {
  float* packed = values_.get();
  for (int panel = 0; panel < panels(); ++panel) {
    for (std::size_t row = 0; row < static_cast<std::size_t>(depth); ++row, packed += panel_width_)
      std::copy_n(&values[row * columns + panel * panel_width_], columns_in(panel), packed);
  }
}

void PackedWeights::multiply(const float* rows, std::ptrdiff_t stride, int count, int panel, float* acc) const {
  const float* weights = values_.get() + std::ptrdiff_t{panel} * depth_ * panel_width_;
  HWY_DYNAMIC_DISPATCH(gemm)(rows, stride, count, weights, depth_, panel_width_, columns_in(panel), acc);
}

std::vector<float> to_tap_major(std::span<const float> weights, std::size_t inputs, std::size_t taps) {
  const std::size_t outputs = weights.size() / inputs / taps;
  std::vector<float> transposed(weights.size());
  auto weight = weights.begin();
  for (std::size_t output = 0; output < outputs; ++output) {
    for (std::size_t input = 0; input < inputs; ++input) {
      for (std::size_t tap = 0; tap < taps; ++tap) transposed[(tap * inputs + input) * outputs + output] = *weight++;
    }
  }
  return transposed;
}

// The split is by rows where possible. Blocks with the same rows each repeat the im2col or input transform, whereas
// blocks with the same panel only load it again.
Partition::Partition(int rows, int max_rows, int panels, int threads)
    : rows_(rows),
      panels_(panels),
      row_blocks_(ceil_div(rows, max_rows)),
      column_blocks_(std::min(panels, ceil_div(threads, row_blocks_))) {
  constexpr int kMinRows = 8;
  const int balanced = ceil_div(ceil_div(size(), threads) * threads, column_blocks_);
  row_blocks_ = std::max(row_blocks_, std::min(balanced, rows / kMinRows));
}

Block Partition::operator[](int index) const {
  const auto row = [&](int i) { return static_cast<int>(std::int64_t{rows_} * i / row_blocks_); };
  const int row_block = index / column_blocks_;
  const int column_block = index % column_blocks_;
  return {row(row_block), row(row_block + 1) - row(row_block), panels_ * column_block / column_blocks_,
          panels_ * (column_block + 1) / column_blocks_};
}

}  // namespace gsttorch::plan::cpu
#endif
