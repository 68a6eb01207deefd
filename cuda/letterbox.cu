#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/check.hpp"
#include "cuda/filtering.hpp"
#include "cuda/letterbox.hpp"

namespace gsttorch::cuda {
namespace {

// A block fills one tile. Each warp takes whole rows of it, with one pixel for each thread.
constexpr int kTileWidth = kWarp;
constexpr int kTileHeight = 64;
constexpr int kTileWarps = 8;
constexpr int kTileLines = kTileWidth + kTileHeight;  // Its columns, then its rows.

// A Tap whose samples are given in bytes from a component's first sample.
struct ByteTap {
  std::ptrdiff_t first;
  std::ptrdiff_t second;
  float weight;
};

// The tap for one column of the input, or for one row. It is all zeros in the padding.
__device__ ByteTap byte_tap(const LetterboxRegion& region, const Component& component, bool is_column, int position) {
  const Letterbox& box = region.letterbox;
  const int inside = position - (is_column ? box.target.x : box.target.y);
  if (inside < 0 || inside >= (is_column ? box.target.width : box.target.height)) return {};
  const Rect stored = box.orientation.to_stored({inside, inside, 1, 1}, box.resized());
  const bool is_stored_column = is_column != box.orientation.transpose;
  const Tap tap = is_stored_column ? column_tap(box, component, stored.x) : row_tap(box, component, stored.y);
  const std::ptrdiff_t step = is_stored_column ? component.step : region.frame.planes[component.plane].stride;
  return {tap.first * step, tap.second * step, tap.weight};
}

// Reads one component for one column of the input.
struct ColumnSampler {
  const std::uint8_t* first;
  const std::uint8_t* second;
  float weight;

  // Like input_pixel(), it mixes the stored rows first, so that it rounds in the same way.
  template <int kSampleBytes>
  __device__ float at(const ByteTap& row, bool transposed) const {
    const auto load = [](const std::uint8_t* sample) {
      return static_cast<float>(kSampleBytes == 1 ? __ldg(sample) : __ldg(sample) | (__ldg(sample + 1) << 8));
    };
    const float top_left = load(first + row.first);
    const float top_right = load(second + row.first);
    const float bottom_left = load(first + row.second);
    const float bottom_right = load(second + row.second);
    if (transposed) return mix(mix(top_left, top_right, weight), mix(bottom_left, bottom_right, weight), row.weight);
    return mix(mix(top_left, bottom_left, row.weight), mix(top_right, bottom_right, row.weight), weight);
  }
};

using TileTaps = std::array<std::array<ByteTap, kTileLines>, 3>;  // For each component.

template <int kSampleBytes>
__device__ Triple samples_in_row(const std::array<ColumnSampler, 3>& samplers, const TileTaps& taps, int row,
                                 bool transposed) {
  Triple samples{};
  for (int i = 0; i < 3; ++i) samples[i] = samplers[i].at<kSampleBytes>(taps[i][kTileWidth + row], transposed);
  return samples;
}

// The taps take most of a pixel's arithmetic, so they are worked out once for each column and row of the tile.
template <class Value>
__global__ void __launch_bounds__(kWarp* kTileWarps)
    letterbox_kernel(const LetterboxRegion* __restrict__ regions, Normalisation normalisation, Size size,
                     Value* __restrict__ input) {
  __shared__ TileTaps taps;
  __shared__ std::array<std::array<float, 3 * kTileWidth>, kTileWarps> staged;

  const int lane = static_cast<int>(threadIdx.x);
  const int warp = static_cast<int>(threadIdx.y);
  const int left = static_cast<int>(blockIdx.x) * kTileWidth;
  const int top = static_cast<int>(blockIdx.y) * kTileHeight;
  const LetterboxRegion& region = regions[blockIdx.z];
  if (region.letterbox.is_warped) return;
  const PixelFormat& format = region.frame.format;
  for (int i = warp * kWarp + lane; i < 3 * kTileLines; i += kWarp * kTileWarps) {
    const int line = i % kTileLines;
    const bool is_column = line < kTileWidth;
    taps[i / kTileLines][line] = byte_tap(region, format.components[i / kTileLines], is_column,
                                          is_column ? left + line : top + line - kTileWidth);
  }
  __syncthreads();

  std::array<ColumnSampler, 3> samplers{};
  for (int i = 0; i < 3; ++i) {
    const std::uint8_t* start = region.frame.row(format.components[i], 0);
    samplers[i] = {start + taps[i][lane].first, start + taps[i][lane].second, taps[i][lane].weight};
  }
  const Rect target = region.letterbox.target;
  const bool transposed = region.letterbox.orientation.transpose;
  const int sample_bytes = format.sample_bytes;
  const ColourMatrix to_rgb = format.to_rgb;
  const int values_in_row = 3 * min(kTileWidth, size.width - left);

  for (int row = warp; row < min(kTileHeight, size.height - top); row += kTileWarps) {
    Triple rgb{normalisation.padding, normalisation.padding, normalisation.padding};
    if (target.contains(left + lane, top + row)) {
      rgb = clamped_rgb(to_rgb, sample_bytes == 1 ? samples_in_row<1>(samplers, taps, row, transposed)
                                                  : samples_in_row<2>(samplers, taps, row, transposed));
    }
    // The values pass through shared memory, so that each store of the warp is contiguous.
    const Triple pixel = input_channels(normalisation, rgb);
    for (int channel = 0; channel < 3; ++channel) staged[warp][3 * lane + channel] = pixel[channel];
    __syncwarp();
    Value* out = input + ((std::size_t{blockIdx.z} * size.height + top + row) * size.width + left) * 3;
    for (int part = 0; part < 3; ++part) {
      const int i = part * kWarp + lane;
      if (i < values_in_row) out[i] = static_cast<Value>(staged[warp][i]);
    }
    __syncwarp();
  }
}

}  // namespace

void letterbox(DevicePointer<const LetterboxRegion> regions, std::span<const LetterboxRegion> on_host,
               const Normalisation& normalisation, const InputBatch& input, StreamHandle stream,
               Interpolation interpolation) {
  const auto count = static_cast<int>(on_host.size());
  int warped = 0;
  for (const LetterboxRegion& region : on_host) warped += region.letterbox.is_warped ? 1 : 0;
  if (warped > 0) filter_regions(regions, count, true, interpolation, normalisation, input, stream);
  if (warped == count) return;
  if (interpolation != Interpolation::bilinear) {
    filter_regions(regions, count, false, interpolation, normalisation, input, stream);
    return;
  }
  const dim3 grid(blocks_for(input.size.width, kTileWidth), blocks_for(input.size.height, kTileHeight), count);
  const auto launch = [&](auto* values) {
    letterbox_kernel<<<grid, dim3(kWarp, kTileWarps), 0, stream>>>(regions.get(), normalisation, input.size, values);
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
  check(cudaGetLastError(), "letterboxing");
}

}  // namespace gsttorch::cuda
