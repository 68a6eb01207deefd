#include "engine/backends/cpu/thread_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <memory>

namespace gsttorch::plan::cpu {

namespace {

// A layer touches more small pages than the TLB holds. The kernel may ignore the advice.
void prefer_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

AlignedFloats aligned_floats(std::size_t count) {
  AlignedFloats values = hwy::AllocateAligned<float>(std::max<std::size_t>(count, 1));
  if (!values) throw std::bad_alloc();
  prefer_huge_pages(values.get(), count * sizeof(float));
  std::fill_n(values.get(), count, 0.F);
  return values;
}

// Work stealing: each worker starts on its own range of tasks, whose data is mostly still in its cache from the
// previous step. Then it takes tasks from the other ranges, since a video decoder may have preempted another worker.
void ThreadPool::parallel_for(int tasks, std::size_t scratch, const Work& work) {
  const int workers = std::min(size_, tasks);
  if (std::ssize(scratch_) < workers) scratch_.resize(workers);
  struct alignas(64) Range {
    std::atomic<int> next;
    int end = 0;
  };
  std::vector<Range> ranges(workers);
  for (int i = 0; i < workers; ++i) {
    if (scratch_[i].size < scratch) scratch_[i] = {aligned_floats(scratch), scratch};
    ranges[i].next = static_cast<int>(std::int64_t{tasks} * i / workers);
    ranges[i].end = static_cast<int>(std::int64_t{tasks} * (i + 1) / workers);
  }
  const auto run_worker = [&](int worker) {
    for (int turn = 0; turn < workers; ++turn) {
      Range& range = ranges[(worker + turn) % workers];
      for (int task = range.next++; task < range.end; task = range.next++) work(task, scratch_[worker].values.get());
    }
  };
  workers > 1 ? fork_(workers, run_worker) : run_worker(0);
}

}  // namespace gsttorch::plan::cpu
