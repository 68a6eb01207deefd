// The matrix product at the heart of every dense convolution.
#pragma once

#include <span>
#include <vector>

#include "engine/backends/cpu/thread_pool.hpp"

namespace gsttorch::plan::cpu {

// Weights, packed in panels of as many columns as the processor's registers can sum at once.
class Matrix {
 public:
  // `values` are [depth, columns].
  Matrix(std::span<const float> values, int depth, int columns);

  int depth() const { return depth_; }
  int panels() const { return (columns_ + panel_width_ - 1) / panel_width_; }
  // In whole vectors. The last panel may have fewer columns.
  int panel_width() const { return panel_width_; }
  int columns_in(int panel) const { return std::min(panel_width_, columns_ - panel * panel_width_); }

  // Multiplies `count` rows, `stride` apart, by one panel. `sums` get [count, panel_width()].
  void multiply(const float* rows, std::ptrdiff_t stride, int count, int panel, float* sums) const;

 private:
  int depth_;
  int columns_;
  int panel_width_;
  AlignedFloats values_;  // [panels, depth, panel width]
};

// Turns one group's weights from [outputs, inputs, taps] to [taps, inputs, outputs].
std::vector<float> by_taps(std::span<const float> weights, std::size_t inputs, std::size_t taps);

// One piece of a product.
struct Block {
  int first_row = 0;
  int rows = 0;
  int first_panel = 0;
  int end_panel = 0;
};

// Cuts a product into blocks of at most `most_rows`, enough of them to keep a threads busy.
class Blocks {
 public:
  Blocks(int rows, int most_rows, int panels, int threads);

  int size() const { return down_ * across_; }
  Block operator[](int index) const;

 private:
  int rows_;
  int panels_;
  int down_;
  int across_;
};

}  // namespace gsttorch::plan::cpu
