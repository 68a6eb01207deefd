#include <algorithm>
#include <limits>

#include "engine/compiler/plan.hpp"

namespace gsttorch::plan {
namespace {

// Kernels may read up to the next multiple of 16 bytes, and are faster on whole cache lines.
constexpr std::int64_t kAlignment = 256;

struct Lifetime {
  Buffer* buffer = nullptr;
  std::size_t first = std::numeric_limits<std::size_t>::max();  // Steps.
  std::size_t last = 0;

  std::int64_t end() const { return buffer->offset + (buffer->bytes + kAlignment - 1) / kAlignment * kAlignment; }
  bool overlaps(const Lifetime& other) const { return first <= other.last && other.first <= last; }
};

std::vector<Lifetime> lifetimes_of(Plan& plan) {
  std::vector<Lifetime> lifetimes(plan.buffers.size());
  const auto use = [&](const View& view, std::size_t step) {
    if (view.buffer <= kInputBuffer || plan.buffers[view.buffer].constant) return;
    Lifetime& lifetime = lifetimes[view.buffer];
    lifetime = {&plan.buffers[view.buffer], std::min(lifetime.first, step), std::max(lifetime.last, step)};
  };
  const std::size_t end = plan.steps.size();
  for (std::size_t i = 0; i < end; ++i) {
    const Step& step = plan.steps[i];
    use(step.output, i);
    // LibTorch's results may be views of what it was given.
    for (const View& input : step.inputs)
      use(input, std::holds_alternative<FallbackSubgraph>(step.operation) ? end : i);
  }
  for (const View& output : plan.outputs) use(output, end);
  std::erase_if(lifetimes, [](const Lifetime& lifetime) { return lifetime.buffer == nullptr; });
  return lifetimes;
}

}  // namespace

// The largest buffer goes first, and each takes the lowest gap that it fits.
void share_memory(Plan& plan) {
  std::vector<Lifetime> lifetimes = lifetimes_of(plan);
  std::ranges::stable_sort(lifetimes, std::greater(), [](const Lifetime& lifetime) { return lifetime.buffer->bytes; });
  std::vector<Lifetime> placed;
  const auto offset_of = [](const Lifetime& lifetime) { return lifetime.buffer->offset; };
  for (const Lifetime& lifetime : lifetimes) {
    lifetime.buffer->offset = 0;
    for (const Lifetime& other : placed) {
      if (!lifetime.overlaps(other)) continue;
      if (lifetime.end() <= offset_of(other)) break;
      lifetime.buffer->offset = std::max(offset_of(lifetime), other.end());
    }
    placed.insert(std::ranges::upper_bound(placed, offset_of(lifetime), {}, offset_of), lifetime);
    plan.arena_bytes = std::max(plan.arena_bytes, lifetime.end());
  }
}

}  // namespace gsttorch::plan
