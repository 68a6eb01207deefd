// The epilogue of the dense convolutions, which goes straight from a lane's accumulators to global memory.
#pragma once

#include "cuda/operators/implicit_gemm.hpp"
#include "cuda/operators/mma.hpp"

namespace gsttorch::cuda::dense {

template <int Columns, int MBlocks>
using Accumulators = std::array<Floats<Columns / 2>, MBlocks>;

// Prefetches a row's residual input into L2, so that it arrives during the main loop.
template <int Columns>
__device__ void prefetch_addend(const Images& addend, FlatLayout::Pixel at, int first_column) {
  if (!at.is_in(addend)) return;
  const HalfBits* pixel = addend.data.get() + addend.offset(at.image, at.y, at.x);
#pragma unroll
  for (int column = 0; column < Columns; column += 4 * kChunk) {
    const int channel = first_column + column + static_cast<int>(threadIdx.x % 4) * kChunk;
    if (channel < addend.channels) asm volatile("prefetch.global.L2 [%0];" ::"l"(pixel + channel));
  }
}

// Calls visit<Width>(index, first_channel) for each vector of consecutive channels that this lane holds in a row.
template <int Columns, class Visit>
__device__ void for_each_vector(int first_column, const Visit& visit) {
  const int quarter = static_cast<int>(threadIdx.x % 4);
#pragma unroll
  for (int vector = 0; vector < Columns / 32; ++vector)
    visit.template operator()<8>(vector, first_column + 32 * vector + 8 * quarter);
  if constexpr (Columns % 32 != 0)
    visit.template operator()<4>(Columns / 32, first_column + Columns - 16 + 4 * quarter);
}

template <int Columns>
struct RowOfHalves {
  std::array<Halves<8>, (Columns + 31) / 32> vectors;

  __device__ float operator[](int i) const { return vectors[i / 8][i % 8]; }
};

// Runs the epilogue for one of the two rows that a lane holds in an M block.
template <int Columns>
__device__ void row_epilogue(const Layer& layer, const float* acc, int row, FlatLayout::Pixel at, int first_column) {
  if (!at.is_in(layer.output)) return;
  RowOfHalves<Columns> addends{};
  if (layer.residual != Residual::none) {
    const int from = layer.addend.offset(at.image, at.y, at.x);
    for_each_vector<Columns>(first_column, [&]<int N>(int vector, int channel) {
      const Halves<N> addend = load_addend<N>(layer, from, channel);
#pragma unroll
      for (int i = 0; i < N / 2; ++i) addends.vectors[vector].pairs[i] = addend.pairs[i];
    });
  }
  Floats<Columns / 4> values = accumulator_row<Columns / 4>(acc, row);
  add_residual_and_activate(layer, values, addends);
  const int to = layer.output.offset(at.image, at.y, at.x);
  if (first_column + Columns <= layer.output.channels) {  // The common case needs no bounds checks.
    HalfBits* pixel = layer.output.data.get() + to;
    for_each_vector<Columns>(first_column, [&]<int N>(int vector, int channel) {
      Halves<N>::from_floats(&values[8 * vector]).store(pixel + channel);
    });
  } else {
    for_each_vector<Columns>(first_column, [&]<int N>(int vector, int channel) {
      store_channels<N>(layer.output, &values[8 * vector], to, channel);
    });
  }
}

}  // namespace gsttorch::cuda::dense
