// A separable filter in one launch. A block makes one tile of the resized picture. For each component, it filters the
// source rows of that tile across into shared memory, a chunk at a time, and adds each chunk to the tile's sums. So it
// needs no scratch memory, and its work is proportional to the source's area at any scale.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "cuda/check.hpp"
#include "cuda/filtering.hpp"
#include "cuda/portable/filtering.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kSide = kWarp;  // Of a tile. A lane takes one stored column.
constexpr int kFilterWarps = 8;
constexpr int kOutputsEach = kSide / kFilterWarps;
constexpr int kSourceRowsEach = 8;  // A thread works out each weight once for this many rows.
constexpr int kChunkRows = kFilterWarps * kSourceRowsEach;

using TileSums = std::array<float, kOutputsEach>;
using SourceSums = std::array<float, kSourceRowsEach>;

struct FilterMemory {
  // For each component, its columns and then its rows. They are bytes, since shared memory runs no constructor.
  alignas(FilterSpan) std::array<std::byte, 3 * 2 * kSide * sizeof(FilterSpan)> footprints;
  std::array<std::array<float, kSide>, kChunkRows> narrowed;
  std::array<std::array<float, kChunkRows + 1>, kSide> row_weights;  // The odd length spreads them over the banks.

  __device__ FilterSpan* columns(int component) {
    return reinterpret_cast<FilterSpan*>(footprints.data()) + 2 * kSide * component;
  }
  __device__ FilterSpan* rows(int component) { return columns(component) + kSide; }
};

// Filters the source rows from `top` on for one column. Rows past `last` repeat that row.
template <int kSampleBytes>
__device__ SourceSums stored_rows_across(const std::uint8_t* origin, std::ptrdiff_t stride, int step,
                                         const FilterSpan& footprint, int top, int last) {
  std::array<const std::uint8_t*, kSourceRowsEach> starts{};
#pragma unroll
  for (int i = 0; i < kSourceRowsEach; ++i) starts[i] = origin + min(top + i, last) * stride;
  SourceSums sums{};
#pragma unroll 1
  for (int column = footprint.first(); column <= footprint.last(); ++column) {
    const float weight = footprint.weight(column);
#pragma unroll
    for (int i = 0; i < kSourceRowsEach; ++i) {
      const std::uint8_t* sample = starts[i] + column * step;
      sums[i] +=
          weight * static_cast<float>(kSampleBytes == 1 ? __ldg(sample) : __ldg(sample) | (__ldg(sample + 1) << 8));
    }
  }
  return sums;
}

// The source of one component.
template <bool kWarped>
struct FilterSource {
  const DeviceFrame& frame;
  WarpedComponent picture;

  __device__ SourceSums across(const FilterSpan& footprint, int top, int last) const {
    if constexpr (kWarped) {
      SourceSums sums{};
#pragma unroll 1
      for (int column = footprint.first(); column <= footprint.last(); ++column) {
        const float weight = footprint.weight(column);
#pragma unroll
        for (int i = 0; i < kSourceRowsEach; ++i) sums[i] += weight * picture.at(frame, column, min(top + i, last));
      }
      return sums;
    } else {
      const Component& component = picture.component;
      const std::uint8_t* origin = frame.row(component, 0);
      const std::ptrdiff_t stride = frame.planes[component.plane].stride;
      return frame.format.sample_bytes == 1
                 ? stored_rows_across<1>(origin, stride, component.step, footprint, top, last)
                 : stored_rows_across<2>(origin, stride, component.step, footprint, top, last);
    }
  }
};

// One component of this thread's outputs: the rows warp, warp + kFilterWarps and so on. The whole block must call it.
template <bool kWarped>
__device__ TileSums filter_component(FilterMemory& shared, int index, const FilterSource<kWarped>& source,
                                     PassEnd end) {
  const int lane = static_cast<int>(threadIdx.x);
  const int warp = static_cast<int>(threadIdx.y);
  const FilterSpan* rows = shared.rows(index);
  const int last = rows[kSide - 1].last();
  TileSums sums{};
  for (int top = rows[0].first(); top <= last; top += kChunkRows) {
    const int bottom = min(top + kChunkRows - 1, last);
    if (const int own = warp * kSourceRowsEach; top + own <= bottom) {
      const FilterSpan column = shared.columns(index)[lane];
      const SourceSums narrowed = source.across(column, top + own, bottom);
#pragma unroll
      for (int i = 0; i < kSourceRowsEach; ++i) shared.narrowed[own + i][lane] = end(narrowed[i]);
    }
    const FilterSpan row = rows[lane];
#pragma unroll 1
    for (int sample = max(row.first(), top) + warp; sample <= min(row.last(), bottom); sample += kFilterWarps)
      shared.row_weights[lane][sample - top] = row.weight(sample);
    __syncthreads();

#pragma unroll
    for (int i = 0; i < kOutputsEach; ++i) {
      const int output = warp + i * kFilterWarps;
      const int stop = min(rows[output].last(), bottom) - top;
#pragma unroll 2
      for (int at = max(rows[output].first() - top, 0); at <= stop; ++at)
        sums[i] += shared.row_weights[output][at] * shared.narrowed[at][lane];
    }
    __syncthreads();
  }
  return sums;
}

template <class Value, bool kWarped>
__global__ void __launch_bounds__(kWarp* kFilterWarps, kWarped ? 2 : 3)
    filtering_kernel(const LetterboxRegion* __restrict__ regions, Interpolation interpolation,
                     Normalisation normalisation, Size size, Value* __restrict__ input) {
  __shared__ FilterMemory shared;

  const DeviceFrame& frame = regions[blockIdx.z].frame;
  const Letterbox& box = regions[blockIdx.z].letterbox;
  if (box.is_warped != kWarped) return;
  const int lane = static_cast<int>(threadIdx.x);
  const int warp = static_cast<int>(threadIdx.y);
  const Rect target = box.target;
  const Orientation orientation = box.orientation;
  const Size resized = box.resized();
  const Rect in_input{static_cast<int>(blockIdx.x) * kSide, static_cast<int>(blockIdx.y) * kSide, kSide, kSide};
  const Rect tile = orientation.to_stored({in_input.x - target.x, in_input.y - target.y, kSide, kSide}, resized);

  std::array<Triple, kOutputsEach> samples{};
  if (in_input.overlaps(target)) {
    // A column or a row outside the picture repeats the nearest one, and its results are not used.
    if (warp < 3 * 2) {
      const bool is_column = warp % 2 == 0;
      const FilterAxis axis = filter_axis(interpolation, box, frame.format.components[warp / 2], is_column);
      const int output = min(max((is_column ? tile.x : tile.y) + lane, 0), axis.outputs - 1);
      shared.columns(0)[warp * kSide + lane] = FilterSpan(axis, output);
    }
    __syncthreads();
    const PassEnd end(interpolation, box, frame.format);
    // The loop stays rolled, to keep the code small. Shifting the results along keeps them in registers.
#pragma unroll 1
    for (int index = 0; index < 3; ++index) {
      const WarpedComponent picture(frame.format, index, box, upright_size(box, interpolation), normalisation.padding);
      const TileSums sums = filter_component<kWarped>(shared, index, {frame, picture}, end);
#pragma unroll
      for (int i = 0; i < kOutputsEach; ++i) samples[i] = {samples[i][1], samples[i][2], end(sums[i])};
    }
  }

  const ColourMatrix to_rgb = frame.format.to_rgb;
#pragma unroll
  for (int i = 0; i < kOutputsEach; ++i) {
    const Rect upright = orientation.to_upright({tile.x + lane, tile.y + warp + i * kFilterWarps, 1, 1}, resized);
    const int x = target.x + upright.x;
    const int y = target.y + upright.y;
    if (x >= size.width || y >= size.height) continue;
    const Triple padding{normalisation.padding, normalisation.padding, normalisation.padding};
    const Triple pixel =
        input_channels(normalisation, target.contains(x, y) ? clamped_rgb(to_rgb, samples[i]) : padding);
    Value* out = input + ((std::size_t{blockIdx.z} * size.height + y) * size.width + x) * 3;
    for (int channel = 0; channel < 3; ++channel) out[channel] = static_cast<Value>(pixel[channel]);
  }
}

}  // namespace

void filter_regions(DevicePointer<const LetterboxRegion> regions, int count, bool warped, Interpolation interpolation,
                    const Normalisation& normalisation, const InputBatch& input, StreamHandle stream) {
  const dim3 grid(blocks_for(input.size.width, kSide), blocks_for(input.size.height, kSide), count);
  const auto launch = [&]<class Value>(Value* values) {
    const auto kernel = warped ? filtering_kernel<Value, true> : filtering_kernel<Value, false>;
    kernel<<<grid, dim3(kWarp, kFilterWarps), 0, stream>>>(regions.get(), interpolation, normalisation, input.size,
                                                           values);
  };
  switch (input.precision) {
    case Precision::fp32:
      launch(static_cast<float*>(input.data.get()));
      break;
    case Precision::fp16:
      launch(static_cast<__half*>(input.data.get()));
      break;
    case Precision::bf16:
      launch(static_cast<__nv_bfloat16*>(input.data.get()));
      break;
  }
  check(cudaGetLastError(), "filtering");
}

}  // namespace gsttorch::cuda
