// Iterates over a step's tensors, which have one shape but any strides. It yields short rows along the dimension that
// suits the strides best.
#pragma once

#include "engine/backends/cpu/kernels.hpp"

namespace gsttorch::plan::cpu {

// One entry for each of a step's inputs. The last entry is for its output.
using Offsets = std::array<std::int64_t, kMaxElementwiseInputs + 1>;

struct Row {
  Offsets starts{};
  Offsets strides{};
  int length = 0;
};

class StridedRows {
 public:
  static constexpr int kMaxLength = 256;

  // The iteration leaves the dimension `skipped`, if given, at index 0.
  explicit StridedRows(const Step& step, int skipped = -1);

  void parallel_for(ThreadPool& threads, std::size_t scratch,
                    const std::function<void(const Row&, float*)>& work) const;

 private:
  struct Axis {
    std::int64_t length = 1;
    Offsets strides{};
  };

  Row row(std::int64_t index) const;

  Axis row_axis_;
  std::vector<Axis> outer_axes_;  // The fastest-varying axis comes first.
  std::int64_t count_ = 1;
};

}  // namespace gsttorch::plan::cpu
