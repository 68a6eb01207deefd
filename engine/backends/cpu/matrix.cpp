#include "engine/backends/cpu/matrix.hpp"

#include "engine/backends/cpu/layer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/matrix.cpp"
#include <hwy/foreach_target.h>

#include "engine/backends/cpu/vectors.hpp"

HWY_BEFORE_NAMESPACE();
namespace gsttorch::plan::cpu::HWY_NAMESPACE {
namespace {

constexpr bool kHasManyRegisters = kLanes == kMostLanes;  // 32, not 16.
constexpr int kUsualVectors = kHasManyRegisters ? 4 : 2;
constexpr int kMostVectors = kUsualVectors + 1;

// The sums must fit the registers, beside one row of weights and the value that they are multiplied by.
constexpr int most_rows(int vectors) {
  return std::min(8, ((kHasManyRegisters ? 32 : 16) - vectors - 1) / vectors);
}

struct Tile {
  const float* rows;
  std::ptrdiff_t stride;
  const float* weights;
  float* sums;
  int width;  // Of a row of weights, and of one of sums.
  int depth;
  bool continues;  // Whether the sums hold those of the depth before.
};

template <int Rows, int Vectors>
void multiply_tile(const Tile& tile) {
  std::array<std::array<Vector, Vectors>, Rows> sums;
  const std::ptrdiff_t width = tile.width;
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i)
    sums[i / Vectors][i % Vectors] =
        tile.continues ? load(tile.sums + i / Vectors * width + i % Vectors * kLanes) : all(0);
  const float* weights = tile.weights;
  for (std::ptrdiff_t k = 0; k < tile.depth; ++k, weights += width) {
    std::array<Vector, Vectors> factors;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) factors[v] = load(weights + v * kLanes);
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const Vector value = all(tile.rows[row * tile.stride + k]);
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::MulAdd(value, factors[v], sums[row][v]);
    }
  }
  float* const results = tile.sums;
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i)
    store(sums[i / Vectors][i % Vectors], results + i / Vectors * width + i % Vectors * kLanes);
}

template <int Vectors, int Rows = most_rows(Vectors)>
HWY_INLINE void multiply_rows(const Tile& tile, int rows) {
  if (rows == Rows) return multiply_tile<Rows, Vectors>(tile);
  if constexpr (Rows > 1) multiply_rows<Vectors, Rows - 1>(tile, rows);
}

template <int Vectors = kMostVectors>
void multiply_panel(const Tile& whole, int count, int vectors) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return multiply_panel<Vectors - 1>(whole, count, vectors);
  }
  // So much of a panel stays in the first cache while the rows pass by.
  const int most_depth = parts_of(whole.depth, parts_of(whole.depth * whole.width, 8192));
  const int tiles = parts_of(count, most_rows(Vectors));
  const int least_rows = count / tiles;
  const int longer = count % tiles;
  for (int start = 0; start < whole.depth; start += most_depth) {
    Tile tile{whole.rows + start, whole.stride, whole.weights + std::ptrdiff_t{start} * whole.width,
              whole.sums,         whole.width,  std::min(most_depth, whole.depth - start),
              start > 0};
    for (int i = 0; i < tiles; ++i) {
      const int rows = least_rows + (i < longer ? 1 : 0);
      multiply_rows<Vectors>(tile, rows);
      tile.rows += rows * tile.stride;
      tile.sums += rows * tile.width;
    }
  }
}

int panel_width_for(int columns) {
  const int vectors = parts_of(columns, kLanes);
  return kLanes * (vectors <= kMostVectors ? vectors : parts_of(vectors, parts_of(vectors, kUsualVectors)));
}

void multiply_by(const float* rows, std::ptrdiff_t stride, int count, const float* weights, int depth, int width,
                 int columns, float* sums) {
  multiply_panel({rows, stride, weights, sums, width, depth, false}, count, parts_of(columns, kLanes));
}

}  // namespace
}  // namespace gsttorch::plan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gsttorch::plan::cpu {

HWY_EXPORT(panel_width_for);
HWY_EXPORT(multiply_by);

Matrix::Matrix(std::span<const float> values, int depth, int columns)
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

void Matrix::multiply(const float* rows, std::ptrdiff_t stride, int count, int panel, float* sums) const {
  const float* weights = values_.get() + std::ptrdiff_t{panel} * depth_ * panel_width_;
  HWY_DYNAMIC_DISPATCH(multiply_by)(rows, stride, count, weights, depth_, panel_width_, columns_in(panel), sums);
}

std::vector<float> by_taps(std::span<const float> weights, std::size_t inputs, std::size_t taps) {
  const std::size_t outputs = weights.size() / inputs / taps;
  std::vector<float> turned(weights.size());
  auto weight = weights.begin();
  for (std::size_t output = 0; output < outputs; ++output) {
    for (std::size_t input = 0; input < inputs; ++input) {
      for (std::size_t tap = 0; tap < taps; ++tap) turned[(tap * inputs + input) * outputs + output] = *weight++;
    }
  }
  return turned;
}

// Blocks that share their rows must each prepare them, and those that share a panel must each fetch it.
Blocks::Blocks(int rows, int most_rows, int panels, int threads)
    : rows_(rows),
      panels_(panels),
      down_(parts_of(rows, most_rows)),
      across_(std::min(panels, parts_of(threads, down_))) {
  constexpr int kFewestRows = 8;
  const int even = parts_of(parts_of(size(), threads) * threads, across_);
  down_ = std::max(down_, std::min(even, rows / kFewestRows));
}

Block Blocks::operator[](int index) const {
  const auto row = [&](int i) { return static_cast<int>(std::int64_t{rows_} * i / down_); };
  const int down = index / across_;
  const int across = index % across_;
  return {row(down), row(down + 1) - row(down), panels_ * across / across_, panels_ * (across + 1) / across_};
}

}  // namespace gsttorch::plan::cpu
#endif
