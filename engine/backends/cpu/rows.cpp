#include "engine/backends/cpu/rows.hpp"

#include <algorithm>

namespace gsttorch::plan::cpu {

Rows::Rows(const Step& step, int skipped) {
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
      return stride == before * others_.back().length;
    };
    if (!others_.empty() && std::ranges::equal(axis.strides, others_.back().strides, follows)) {
      others_.back().length *= axis.length;
    } else {
      others_.push_back(axis);
    }
  }
  if (others_.empty()) return;

  // Writing in order is best, unless the rows would be too short to be worth starting.
  constexpr int kShortest = 16;
  auto chosen = std::ranges::find_if(others_, [](const Axis& axis) { return axis.length >= kShortest; });
  if (chosen == others_.end()) chosen = std::ranges::max_element(others_, {}, &Axis::length);
  along_ = *chosen;
  others_.erase(chosen);
  count_ = parts_of(along_.length, kLongest);
  for (const Axis& axis : others_) count_ *= axis.length;
}

// The place along the row changes last, so that a transposition reads each cache line while it is near.
Row Rows::row(std::int64_t index) const {
  Row row{.strides = along_.strides};
  const auto move = [&](const Axis& axis, std::int64_t steps) {
    for (std::size_t i = 0; i < row.starts.size(); ++i) row.starts[i] += steps * axis.strides[i];
  };
  for (const Axis& axis : others_) {
    move(axis, index % axis.length);
    index /= axis.length;
  }
  move(along_, index * kLongest);
  row.length = static_cast<int>(std::min<std::int64_t>(kLongest, along_.length - index * kLongest));
  return row;
}

void Rows::share(ThreadPool& threads, std::size_t scratch, const std::function<void(const Row&, float*)>& work) const {
  constexpr std::int64_t kAtOnce = 32;
  threads.share(parts_of(count_, kAtOnce), scratch, [&](int piece, float* memory) {
    for (std::int64_t i = piece * kAtOnce; i < std::min(count_, (piece + 1) * kAtOnce); ++i) work(row(i), memory);
  });
}

}  // namespace gsttorch::plan::cpu
