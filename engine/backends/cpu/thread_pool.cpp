#include "engine/backends/cpu/thread_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <memory>

namespace gsttorch::plan::cpu {

namespace {

// A layer strides through more small pages than the processor remembers. The system is free to decline.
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

// Each member starts on a stretch of its own, much of which is still in its cache from the step before. Then it helps
// the others, since a decoder may have taken a core from one of them.
void ThreadPool::share(int pieces, std::size_t scratch, const Work& work) {
  const int members = std::min(size_, pieces);
  if (std::ssize(scratch_) < members) scratch_.resize(members);
  struct alignas(64) Range {
    std::atomic<int> next;
    int end = 0;
  };
  std::vector<Range> ranges(members);
  for (int i = 0; i < members; ++i) {
    if (scratch_[i].size < scratch) scratch_[i] = {aligned_floats(scratch), scratch};
    ranges[i].next = static_cast<int>(std::int64_t{pieces} * i / members);
    ranges[i].end = static_cast<int>(std::int64_t{pieces} * (i + 1) / members);
  }
  const auto serve = [&](int member) {
    for (int turn = 0; turn < members; ++turn) {
      Range& range = ranges[(member + turn) % members];
      for (int piece = range.next++; piece < range.end; piece = range.next++)
        work(piece, scratch_[member].values.get());
    }
  };
  members > 1 ? fork_(members, serve) : serve(0);
}

}  // namespace gsttorch::plan::cpu
