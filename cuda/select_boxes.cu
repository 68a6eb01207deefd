#include "cuda/check.hpp"
#include "cuda/memory.hpp"
#include "cuda/portable/rotated_overlap.hpp"
#include "cuda/select_boxes.hpp"

#include <cub/util_ptx.cuh>

namespace gsttorch::cuda {
namespace {

constexpr int kThresholdThreads = 128;
constexpr int kRankThreads = 256;
constexpr int kNmsThreads = 512;
constexpr int kWarpSize = 32;

// One thread for each row: appends those that pass the threshold to the image's scratch list.
__global__ void threshold_kernel(DetectionTables<Space::device> tables, SelectionBuffers buffers) {
  const int image = static_cast<int>(blockIdx.y);
  const int row = static_cast<int>(blockIdx.x * kThresholdThreads + threadIdx.x);
  if (row >= tables.format.candidates) return;
  Candidate candidate;
  const float threshold = buffers.limits.get()[image].threshold;
  const CandidateStatus status = read_candidate(
      tables, image, row, threshold, buffers.wanted + std::ptrdiff_t{image} * tables.format.classes, candidate);
  BoxCounts& counts = buffers.scratch_counts.get()[image];
  if (status == CandidateStatus::not_a_number) atomicOr(&counts.not_a_number, 1);
  if (tables.format.scoring == Scoring::given && candidate.score > threshold) atomicAdd(&counts.rows_over_threshold, 1);
  if (status == CandidateStatus::accepted) {
    buffers.scratch.get()[image * tables.format.candidates + atomicAdd(&counts.count, 1)] = candidate;
  }
}

// One thread for each box: its place in the order is the number of boxes that outrank it. Unlike a sort, that takes one
// launch however many there are. Its cost grows with their square, which shows only at a threshold near 0.
__global__ void __launch_bounds__(kRankThreads) rank_kernel(int capacity, SelectionBuffers buffers) {
  struct alignas(8) SortKey {
    float score;
    int row;
  };
  __shared__ std::array<SortKey, kRankThreads> keys;

  const int image = static_cast<int>(blockIdx.y);
  const int count = buffers.scratch_counts.get()[image].count;
  const int thread = static_cast<int>(threadIdx.x);
  const int own = static_cast<int>(blockIdx.x) * kRankThreads + thread;
  if (own - thread >= count) return;
  const Candidate* boxes = buffers.scratch.get() + std::ptrdiff_t{image} * capacity;
  const Candidate box = own < count ? boxes[own] : Candidate{};
  int rank = 0;
  for (int first = 0; first < count; first += kRankThreads) {
    const int loaded = min(kRankThreads, count - first);
    if (thread < loaded) keys[thread] = {boxes[first + thread].score, boxes[first + thread].row};
    __syncthreads();
#pragma unroll 16
    for (int i = 0; i < loaded; ++i) rank += outranks({.score = keys[i].score, .row = keys[i].row}, box) ? 1 : 0;
    __syncthreads();
  }
  if (own < count) buffers.ranked.get()[std::ptrdiff_t{image} * capacity + rank] = box;
}

// No box that passes a threshold has this score.
constexpr float kStruckOut = -INFINITY;

// The NMS of rotated boxes, with one thread for each ranked box. It strikes the box out if any better one suppresses
// it. Other threads read only the rest of the box.
__global__ void __launch_bounds__(kRankThreads) rotated_nms_kernel(DetectionFormat format, SelectionBuffers buffers) {
  __shared__ std::array<BoxGaussian, kRankThreads> better;

  const int image = static_cast<int>(blockIdx.y);
  const int count = buffers.scratch_counts.get()[image].count;
  const int thread = static_cast<int>(threadIdx.x);
  const int start = static_cast<int>(blockIdx.x) * kRankThreads;
  const float max_iou = fminf(buffers.limits.get()[image].iou_threshold, format.max_iou);
  if (start >= count || max_iou >= 1) return;
  Candidate* boxes = buffers.ranked.get() + std::ptrdiff_t{image} * format.candidates;
  const auto gaussian_at = [&](int rank) {
    const Candidate& box = boxes[min(rank, count - 1)];
    return gaussian_of(box.box, box.angle, box.class_id);
  };
  const RotatedOverlap overlap(max_iou);
  const int own = start + thread;
  const BoxGaussian gaussian = gaussian_at(own);
  bool alive = own < count;
  for (int first = 0; first <= start; first += kRankThreads) {
    better[thread] = gaussian_at(first + thread);
    __syncthreads();
    for (int i = 0; alive && i < kRankThreads && first + i < own; ++i) alive = !overlap.suppresses(better[i], gaussian);
    __syncthreads();
  }
  if (own < count && !alive) boxes[own].score = kStruckOut;
}

// True whenever suppresses() is, at any threshold. It has no branches, so that the loads of several calls overlap.
__device__ unsigned overlaps_in_class(const Candidate& a, const Candidate& b) {
  return unsigned{a.class_id == b.class_id} & unsigned{a.box.right > b.box.left} & unsigned{b.box.right > a.box.left} &
         unsigned{a.box.bottom > b.box.top} & unsigned{b.box.bottom > a.box.top};
}

// The boxes of one image that have survived NMS so far, best first.
struct NmsState {
  Candidate* boxes;
  int capacity;
  bool suppress;
  float max_iou;
  int count = 0;

  __device__ bool drops(const Candidate& kept, const Candidate& box) const {
    return suppress && suppresses(kept, box, max_iou);
  }

  // Whether a survivor from `first` on drops the box. Few of them touch it, so they are screened in groups.
  __device__ bool any_drops(int first, const Candidate& box) const {
    constexpr int kGroup = 8;
    for (; suppress && first < count; first += kGroup) {
      const auto survivor = [&](int i) -> const Candidate& { return boxes[min(first + i, count - 1)]; };
      unsigned touching = 0;
#pragma unroll
      for (int i = 0; i < kGroup; ++i) touching |= overlaps_in_class(survivor(i), box) << i;
      for (; touching != 0; touching &= touching - 1) {
        if (drops(survivor(__ffs(static_cast<int>(touching)) - 1), box)) return true;
      }
    }
    return false;
  }

  // A whole warp calls this, with its boxes in rank order. It appends each box that is `alive`, unless a better box of
  // the warp suppresses it. Returns whether this thread's box was appended.
  __device__ bool append_from_warp(const Candidate& box, bool alive) const {
    const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
    bool kept = false;
    for (int place = count; place < capacity; ++place) {
      const int best = __ffs(static_cast<int>(__ballot_sync(~0U, alive))) - 1;
      if (best < 0) break;
      const Candidate winner = cub::ShuffleIndex<kWarpSize>(box, best, ~0U);
      if (lane == best) boxes[place] = box;
      kept = kept || lane == best;
      alive = alive && lane != best && !drops(winner, box);
    }
    return kept;
  }
};

// Greedy NMS, with one block for each image and one box for each thread, in rank order. The warps take turns to append
// their boxes. Between turns, the later warps drop the boxes that the new survivors suppress.
__global__ void __launch_bounds__(kNmsThreads) nms_kernel(DetectionFormat format, SelectionBuffers buffers) {
  const int image = static_cast<int>(blockIdx.x);
  const int thread = static_cast<int>(threadIdx.x);
  const BoxLimits limits = buffers.limits.get()[image];
  BoxCounts& found = buffers.scratch_counts.get()[image];
  const int ranked = found.count;
  const std::ptrdiff_t start = std::ptrdiff_t{image} * format.candidates;
  // The survivors take the place of the unranked list, which is no longer needed.
  NmsState nms{buffers.scratch.get() + start, min(limits.max_detections, buffers.kept_capacity),
               format.suppress && !format.is_rotated, fminf(limits.iou_threshold, format.max_iou)};

  for (int first = 0; first < ranked && nms.count < nms.capacity; first += kNmsThreads) {
    const int loaded = min(kNmsThreads, ranked - first);
    bool alive = thread < loaded;
    const Candidate box = alive ? buffers.ranked.get()[start + first + thread] : Candidate{};
    alive = alive && box.score != kStruckOut;
    int compared = 0;
    for (int turn = 0; turn * kWarpSize < loaded && nms.count < nms.capacity; ++turn) {
      alive = alive && !nms.any_drops(compared, box);
      compared = nms.count;
      const bool has_turn = thread / kWarpSize == turn;
      // The barrier counts the turn's survivors, and shows them to the later warps.
      nms.count += __syncthreads_count(has_turn && nms.append_from_warp(box, alive));
      alive = alive && !has_turn;
    }
  }
  // They cross the bus word by word, so that each store of a warp is contiguous.
  constexpr int kWords = sizeof(Candidate) / sizeof(int);
  int* kept = reinterpret_cast<int*>(buffers.kept.get() + image * buffers.kept_capacity);
  for (int i = thread; i < nms.count * kWords; i += kNmsThreads) kept[i] = reinterpret_cast<const int*>(nms.boxes)[i];
  if (thread == 0) {
    found.kept = nms.count;
    buffers.kept_counts.get()[image] = found;
  }
}

}  // namespace

void select_boxes(const DetectionTables<Space::device>& tables, int count, const SelectionBuffers& buffers,
                  StreamHandle stream) {
  zero(buffers.scratch_counts, count, stream);
  const int rows = tables.format.candidates;
  threshold_kernel<<<dim3(blocks_for(rows, kThresholdThreads), count), kThresholdThreads, 0, stream>>>(tables, buffers);
  rank_kernel<<<dim3(blocks_for(rows, kRankThreads), count), kRankThreads, 0, stream>>>(rows, buffers);
  if (tables.format.is_rotated && tables.format.suppress)
    rotated_nms_kernel<<<dim3(blocks_for(rows, kRankThreads), count), kRankThreads, 0, stream>>>(tables.format,
                                                                                                 buffers);
  nms_kernel<<<count, kNmsThreads, 0, stream>>>(tables.format, buffers);
  check(cudaGetLastError(), "selecting boxes");
}

}  // namespace gsttorch::cuda
