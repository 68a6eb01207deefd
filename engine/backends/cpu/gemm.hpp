// The GEMM that every dense convolution uses: C[rows, columns] = A[rows, depth] * B[depth, columns].
#pragma once

#include <span>
#include <vector>

#include "engine/backends/cpu/thread_pool.hpp"

namespace gsttorch::plan::cpu {

// The B operand, packed in panels that are as wide as the microkernel.
class PackedWeights {
 public:
  // `values` is [depth, columns].
  PackedWeights(std::span<const float> values, int depth, int columns);

  int depth() const { return depth_; }
  int panels() const { return (columns_ + panel_width_ - 1) / panel_width_; }
  // The width is a whole number of vectors. The last panel may use fewer columns.
  int panel_width() const { return panel_width_; }
  int columns_in(int panel) const { return std::min(panel_width_, columns_ - panel * panel_width_); }

  // Multiplies `count` rows of A, which are `stride` apart, by one panel. It writes [count, panel_width()] to `acc`.
  void multiply(const float* rows, std::ptrdiff_t stride, int count, int panel, float* acc) const;

 private:
  int depth_;
  int columns_;
  int panel_width_;
  AlignedFloats values_;  // [panels, depth, panel width]
};

// Transposes one group's weights from [outputs, inputs, taps] to [taps, inputs, outputs].
std::vector<float> to_tap_major(std::span<const float> weights, std::size_t inputs, std::size_t taps);

// The part of a GEMM's output that one task computes.
struct Block {
  int first_row = 0;
  int rows = 0;
  int first_panel = 0;
  int end_panel = 0;
};

// Splits a GEMM into blocks of at most `max_rows` rows, and into enough blocks to keep all threads busy.
class Partition {
 public:
  Partition(int rows, int max_rows, int panels, int threads);

  int size() const { return row_blocks_ * column_blocks_; }
  Block operator[](int index) const;

 private:
  int rows_;
  int panels_;
  int row_blocks_;
  int column_blocks_;
};

}  // namespace gsttorch::plan::cpu
