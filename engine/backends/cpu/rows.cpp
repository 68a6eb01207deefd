#include "engine/backends/cpu/rows.hpp"

#include <algorithm>

namespace gsttorch::plan::cpu {

StridedRows::StridedRows(const Step& step, int skipped) {
  std::vector<Axis> axes;
  for (int i = 0; i < std::ssize(step.output.shape); ++i) {
    if (i == skipped || step.output.shape[i] == 1) continue;
    Axis& axis = axes.emplace_back(Axis{step.output.shape[i]});
    for (std::size_t input = 0; input < step.inputs.size(); ++input)
      axis.strides.at(input) = step.inputs[input].strides[i];
    axis.strides.back() = step.output.strides[i];
  }
  std::ranges::stable_sort(axes, {}, [](const Axis& axis) { return axis.strides.back(); });
  for (const Axis& axis : axes) {
    const auto follows = [&](std::int64_t stride, std::int64_t before) {
      return stride == before * outer_axes_.back().length;
    };
    if (!outer_axes_.empty() && std::ranges::equal(axis.strides, outer_axes_.back().strides, follows)) {
      outer_axes_.back().length *= axis.length;
    } else {
      outer_axes_.push_back(axis);
    }
  }
  if (outer_axes_.empty()) return;

  // Rows follow the output's innermost axis, unless it is so short that the overhead per row would dominate.
  constexpr int kMinLength = 16;
  auto chosen = std::ranges::find_if(outer_axes_, [](const Axis& axis) { return axis.length >= kMinLength; });
  if (chosen == outer_axes_.end()) chosen = std::ranges::max_element(outer_axes_, {}, &Axis::length);
  row_axis_ = *chosen;
  outer_axes_.erase(chosen);
  count_ = ceil_div(row_axis_.length, kMaxLength);
  for (const Axis& axis : outer_axes_) count_ *= axis.length;
}

// The offset along the row axis varies slowest, so that a transposition reuses each cache line before it is evicted.
Row StridedRows::row(std::int64_t index) const {
  Row row{.strides = row_axis_.strides};
  const auto move = [&](const Axis& axis, std::int64_t steps) {
    for (std::size_t i = 0; i < row.starts.size(); ++i) row.starts[i] += steps * axis.strides[i];
  };
  for (const Axis& axis : outer_axes_) {
    move(axis, index % axis.length);
    index /= axis.length;
  }
  move(row_axis_, index * kMaxLength);
  row.length = static_cast<int>(std::min<std::int64_t>(kMaxLength, row_axis_.length - index * kMaxLength));
  return row;
}

void StridedRows::parallel_for(ThreadPool& threads, std::size_t scratch,
                               const std::function<void(const Row&, float*)>& work) const {
  constexpr std::int64_t kRowsPerTask = 32;
  threads.parallel_for(ceil_div(count_, kRowsPerTask), scratch, [&](int task, float* memory) {
    for (std::int64_t i = task * kRowsPerTask; i < std::min(count_, (task + 1) * kRowsPerTask); ++i)
      work(row(i), memory);
  });
}

}  // namespace gsttorch::plan::cpu
