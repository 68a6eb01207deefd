#include "cuda/check.hpp"
#include "cuda/gather_extras.hpp"

namespace gsttorch::cuda {
namespace {

constexpr int kExtrasThreads = 256;
constexpr int kExtrasBlocks = 32;  // For each image.

// The largest magnitude in the window, or else NaN or infinity. The whole block calls this.
__device__ float window_peak(const ExtrasTables<Space::device>& tables, int image, int row, const Rect& window) {
  // The bits of magnitudes are in the order of their values, with infinity and NaN last.
  __shared__ unsigned peak;
  if (threadIdx.x == 0) peak = 0;
  __syncthreads();
  unsigned own = 0;
  for (int i = static_cast<int>(threadIdx.x); i < window.width * window.height; i += kExtrasThreads)
    own = max(own, __float_as_uint(fabsf(mask_cell(tables, image, row, window, i))));
  atomicMax(&peak, own);
  __syncthreads();
  const float result = __uint_as_float(peak);
  __syncthreads();
  return result;
}

// The whole block calls this. It stores whole words, so that each store of a warp crosses the bus in one piece. Returns
// whether the values that this thread has seen are finite.
__device__ bool write_record(const ExtrasTables<Space::device>& tables, int image, int row, const Rect& window,
                             std::uint32_t* record) {
  const int thread = static_cast<int>(threadIdx.x);
  const int keypoint_words = tables.format.keypoint_words();
  bool is_finite = true;
  for (int i = thread; i < keypoint_words; i += kExtrasThreads) {
    const float value = tables.keypoints.at(image, row, i);
    is_finite = is_finite && isfinite(value);
    record[i] = __float_as_uint(value);
  }
  if (!tables.format.has_masks()) return is_finite;

  const float peak = window_peak(tables, image, row, window);
  if (!isfinite(peak)) return false;
  const float gain = mask_gain(peak);
  const int cells = window.width * window.height;
  for (int first = 4 * thread; first < cells; first += 4 * kExtrasThreads) {
    std::uint32_t word = 0;
    for (int i = 0; i < 4 && first + i < cells; ++i) {
      const std::int8_t value = mask_byte(mask_cell(tables, image, row, window, first + i), gain);
      word |= std::uint32_t{static_cast<std::uint8_t>(value)} << (8 * i);
    }
    record[keypoint_words + first / 4] = word;
  }
  return is_finite;
}

// An image's blocks take its boxes in turn. Each block adds up the sizes of all earlier records to find its own place.
__global__ void __launch_bounds__(kExtrasThreads)
    extras_kernel(ExtrasTables<Space::device> tables, ExtrasBuffers buffers) {
  const int image = static_cast<int>(blockIdx.y);
  const int block = static_cast<int>(blockIdx.x);
  const int kept = buffers.survivors.counts.get()[image].kept;
  if (block >= kept) return;
  // The request lies in host memory, so only one thread reads it.
  ExtrasRequest& request = buffers.requests.get()[image];
  __shared__ int2 ranks;
  if (threadIdx.x == 0) ranks = {request.first, min(request.end, kept)};
  __syncthreads();
  const int first = ranks.x;
  const int end = ranks.y;

  const Candidate* boxes = buffers.survivors.boxes.get() + std::ptrdiff_t{image} * buffers.survivors.stride;
  std::uint32_t* records = buffers.records.get() + std::ptrdiff_t{image} * buffers.capacity;
  int used = 0;
  for (int rank = first; rank < end; ++rank) {
    const Rect window = mask_window(tables.format, boxes[rank].box);
    const int words = tables.format.record_words(window);
    if (used + words > buffers.capacity) return;
    if ((rank - first) % kExtrasBlocks == block &&
        !write_record(tables, image, boxes[rank].row / tables.candidates_per_row, window, records + used))
      request.not_a_number = 1;
    used += words;
  }
}

}  // namespace

void gather_extras(const ExtrasTables<Space::device>& tables, int count, const ExtrasBuffers& buffers,
                   StreamHandle stream) {
  extras_kernel<<<dim3(kExtrasBlocks, count), kExtrasThreads, 0, stream>>>(tables, buffers);
  check(cudaGetLastError(), "gathering masks and keypoints");
}

}  // namespace gsttorch::cuda
