// Walks views of one shape together, in short rows along whichever dimension suits their strides.
#pragma once

#include "engine/backends/cpu/kernels.hpp"

namespace gsttorch::plan::cpu {

// One for each of a step's inputs, and the last for its output.
using Offsets = std::array<std::int64_t, kMaxElementwiseInputs + 1>;

struct Row {
  Offsets starts{};
  Offsets strides{};
  int length = 0;
};

class Rows {
 public:
  static constexpr int kLongest = 256;

  // It stays at the start of the dimension `skipped`, if there is one.
  explicit Rows(const Step& step, int skipped = -1);

  void share(ThreadPool& threads, std::size_t scratch, const std::function<void(const Row&, float*)>& work) const;

 private:
  struct Axis {
    std::int64_t length = 1;
    Offsets strides{};
  };

  Row row(std::int64_t index) const;

  Axis along_;
  std::vector<Axis> others_;  // The fastest first.
  std::int64_t count_ = 1;
};

}  // namespace gsttorch::plan::cpu
