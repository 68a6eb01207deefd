#pragma once

#include <hwy/aligned_allocator.h>

#include <functional>
#include <vector>

namespace gsttorch::plan::cpu {

// Floats that start on a cache line.
using AlignedFloats = hwy::AlignedFreeUniquePtr<float[]>;  // NOLINT(modernize-avoid-c-arrays)

// They are zeros. Throws std::bad_alloc.
AlignedFloats aligned_floats(std::size_t count);

// The threads that work on one run of a plan, each with memory of its own to work in.
class ThreadPool {
 public:
  // Calls work(0) to work(count - 1), side by side if it can, and returns when all have.
  using Fork = void (*)(int count, const std::function<void(int)>& work);
  using Work = std::function<void(int piece, float* scratch)>;

  void use(int size, Fork fork) {
    size_ = size;
    fork_ = fork;
  }
  int size() const { return size_; }

  // Does every piece once, in any order. `scratch` counts floats.
  void share(int pieces, std::size_t scratch, const Work& work);

 private:
  struct Scratch {
    AlignedFloats values;
    std::size_t size = 0;
  };

  int size_ = 1;
  Fork fork_ = nullptr;
  std::vector<Scratch> scratch_;
};

}  // namespace gsttorch::plan::cpu
