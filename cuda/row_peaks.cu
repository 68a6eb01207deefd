// Finds the best class in each row of scores. One warp handles each row.
#include "cuda/check.hpp"
#include "cuda/row_peaks.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kPeakLanes = 32;

__global__ void row_peaks_kernel(const float* __restrict__ scores, ScoreRows layout, RowPeak* __restrict__ peaks) {
  constexpr unsigned kWholeWarp = 0xFFFFFFFF;
  const long row = blockIdx.x;
  const long image = blockIdx.y;
  RowPeak peak = peak_of_row(scores + image * layout.per_image() + row * layout.row_stride, layout,
                             static_cast<int>(threadIdx.x), kPeakLanes);
  for (int distance = kPeakLanes / 2; distance > 0; distance /= 2) {
    const RowPeak other{__shfl_xor_sync(kWholeWarp, peak.best, distance),
                        __shfl_xor_sync(kWholeWarp, peak.score, distance),
                        __shfl_xor_sync(kWholeWarp, peak.sum, distance)};
    peak = peak.merged(other, layout.are_logits);
  }
  if (threadIdx.x == 0) peaks[image * layout.rows + row] = peak;
}

}  // namespace

void find_row_peaks(DevicePointer<const float> scores, const ScoreRows& layout, int images,
                    DevicePointer<RowPeak> peaks, StreamHandle stream) {
  if (images == 0) return;
  const dim3 blocks(static_cast<unsigned>(layout.rows), static_cast<unsigned>(images));
  row_peaks_kernel<<<blocks, kPeakLanes, 0, stream>>>(scores.get(), layout, peaks.get());
  check(cudaGetLastError(), "finding the best classes");
}

}  // namespace gsttorch::cuda
