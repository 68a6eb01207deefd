#include "cuda/check.hpp"
#include "cuda/memory.hpp"
#include "cuda/select_boxes.hpp"

#include <cub/util_ptx.cuh>

namespace gsttorch::cuda {
namespace {

constexpr int kReadThreads = 128;
constexpr int kRankThreads = 256;
constexpr int kPickThreads = 512;
constexpr int kLanes = 32;  // Of a warp.

// One thread for each row: appends those that pass the threshold to the image's scratch list.
__global__ void read_kernel(Head<Space::device> head, Selection selection) {
  const int image = static_cast<int>(blockIdx.y);
  const int row = static_cast<int>(blockIdx.x * kReadThreads + threadIdx.x);
  if (row >= head.rules.candidates) return;
  Candidate candidate;
  const float threshold = selection.limits.get()[image].threshold;
  const Verdict verdict = read_candidate(head, image, row, threshold,
                                         selection.wanted + std::ptrdiff_t{image} * head.rules.classes, candidate);
  Tally& tally = selection.scratch_tallies.get()[image];
  if (verdict == Verdict::not_a_number) atomicOr(&tally.not_a_number, 1);
  if (head.rules.scoring == Scoring::given && candidate.score > threshold) atomicAdd(&tally.sure_rows, 1);
  if (verdict == Verdict::accepted) {
    selection.scratch.get()[image * head.rules.candidates + atomicAdd(&tally.count, 1)] = candidate;
  }
}

// One thread for each box: its place in the order is the number of boxes that outrank it. Unlike a sort, that takes one
// launch however many there are. Its cost grows with their square, which shows only at a threshold near 0.
__global__ void __launch_bounds__(kRankThreads) rank_kernel(int capacity, Selection selection) {
  struct alignas(8) Rival {
    float score;
    int row;
  };
  __shared__ std::array<Rival, kRankThreads> rivals;

  const int image = static_cast<int>(blockIdx.y);
  const int count = selection.scratch_tallies.get()[image].count;
  const int thread = static_cast<int>(threadIdx.x);
  const int own = static_cast<int>(blockIdx.x) * kRankThreads + thread;
  if (own - thread >= count) return;
  const Candidate* boxes = selection.scratch.get() + std::ptrdiff_t{image} * capacity;
  const Candidate box = own < count ? boxes[own] : Candidate{};
  int rank = 0;
  for (int first = 0; first < count; first += kRankThreads) {
    const int loaded = min(kRankThreads, count - first);
    if (thread < loaded) rivals[thread] = {boxes[first + thread].score, boxes[first + thread].row};
    __syncthreads();
#pragma unroll 16
    for (int i = 0; i < loaded; ++i) rank += outranks({.score = rivals[i].score, .row = rivals[i].row}, box) ? 1 : 0;
    __syncthreads();
  }
  if (own < count) selection.ranked.get()[std::ptrdiff_t{image} * capacity + rank] = box;
}

// What the threads of a block have kept of one image, best first.
struct Picks {
  Candidate* boxes;
  int most;
  bool suppress;
  float most_iou;
  int count = 0;

  __device__ bool hides(const Candidate& kept, const Candidate& box) const {
    return suppress && suppresses(kept, box, most_iou);
  }

  // For a whole warp, whose boxes are in order. Stores those that are `standing` and that no better one among them
  // hides, after the `count` there are. Returns whether this thread's is one.
  __device__ bool append_from_warp(const Candidate& box, bool standing) const {
    const int lane = static_cast<int>(threadIdx.x) % kLanes;
    bool kept = false;
    for (int place = count; place < most; ++place) {
      const int best = __ffs(static_cast<int>(__ballot_sync(~0U, standing))) - 1;
      if (best < 0) break;
      const Candidate winner = cub::ShuffleIndex<kLanes>(box, best, ~0U);
      if (lane == best) boxes[place] = box;
      kept = kept || lane == best;
      standing = standing && lane != best && !hides(winner, box);
    }
    return kept;
  }
};

// One block for each image, which goes down the ranks with a box for each thread. The warps take turns to keep theirs,
// and between turns the later ones drop what those hide.
__global__ void __launch_bounds__(kPickThreads) pick_kernel(HeadRules rules, Selection selection) {
  const int image = static_cast<int>(blockIdx.x);
  const int thread = static_cast<int>(threadIdx.x);
  const Limits limits = selection.limits.get()[image];
  const Tally found = selection.scratch_tallies.get()[image];
  const std::ptrdiff_t start = std::ptrdiff_t{image} * rules.candidates;
  // The picks take the place of the unranked list, which is no longer needed.
  Picks picks{selection.scratch.get() + start, min(limits.max_detections, selection.kept_capacity), rules.suppress,
              fminf(limits.iou_threshold, rules.most_iou)};

  for (int first = 0; first < found.count && picks.count < picks.most; first += kPickThreads) {
    const int loaded = min(kPickThreads, found.count - first);
    bool standing = thread < loaded;
    const Candidate box = standing ? selection.ranked.get()[start + first + thread] : Candidate{};
    int compared = 0;
    for (int turn = 0; turn * kLanes < loaded && picks.count < picks.most; ++turn) {
      for (; standing && compared < picks.count; ++compared) standing = !picks.hides(picks.boxes[compared], box);
      const bool has_turn = thread / kLanes == turn;
      // The barrier counts the turn's picks, and shows them to the later warps.
      picks.count += __syncthreads_count(has_turn && picks.append_from_warp(box, standing));
      standing = standing && !has_turn;
    }
  }
  for (int i = thread; i < picks.count; i += kPickThreads) {
    selection.kept.get()[image * selection.kept_capacity + i] = picks.boxes[i];
  }
  if (thread == 0) selection.kept_tallies.get()[image] = {picks.count, found.not_a_number, found.sure_rows};
}

}  // namespace

void select_boxes(const Head<Space::device>& head, int count, const Selection& selection, StreamHandle stream) {
  zero(selection.scratch_tallies, count, stream);
  const int rows = head.rules.candidates;
  read_kernel<<<dim3(blocks_for(rows, kReadThreads), count), kReadThreads, 0, stream>>>(head, selection);
  rank_kernel<<<dim3(blocks_for(rows, kRankThreads), count), kRankThreads, 0, stream>>>(rows, selection);
  pick_kernel<<<count, kPickThreads, 0, stream>>>(head.rules, selection);
  check(cudaGetLastError(), "selecting boxes");
}

}  // namespace gsttorch::cuda
