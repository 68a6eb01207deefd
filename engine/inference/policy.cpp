#include "engine/inference/policy.hpp"

#include <algorithm>

namespace gsttorch {
namespace {

bool may_send_soon(const QueueState& queue) {
  return !queue.hurried && (!queue.rules.live || queue.waiting == 0);
}

// Pads up to the next size if that wastes little, and otherwise leaves the rest for the next batch.
int run_size_for(int jobs, std::span<const int> sizes) {
  const auto above = std::ranges::lower_bound(sizes, jobs);
  constexpr int kCheapPadding = 3;
  return *above - jobs <= std::max(kCheapPadding, *above / 4) ? *above : *std::prev(above);
}

}  // namespace

BatchDecision decide_batch(std::span<const QueueState> queues, std::span<const int> sizes, Clock::time_point now) {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < queues.size(); ++i) {
    if (queues[i].waiting > 0) order.push_back(i);
  }
  if (order.empty()) return {};
  // Those that have gone longest without come first, so that under overload a slow camera gets as much as a fast one.
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return std::pair(queues[i].turn, queues[i].oldest); });
  const auto deadline_of = [&](std::size_t i) { return queues[i].oldest + queues[i].rules.timeout; };
  const Clock::time_point deadline = deadline_of(std::ranges::min(order, {}, deadline_of));

  // The first stream sets the size. Streams that allow less leave when they are first.
  const std::span<const int> allowed(sizes.begin(), std::ranges::upper_bound(sizes, queues[order[0]].rules.most));
  int jobs = 0;
  for (const std::size_t i : order) jobs += queues[i].waiting;
  if (jobs < allowed.back() && now < deadline && std::ranges::any_of(queues, may_send_soon)) {
    return {.take = {}, .deadline = deadline};
  }
  const int planned = run_size_for(std::min(jobs, allowed.back()), allowed);
  std::erase_if(order, [&](std::size_t i) { return queues[i].rules.most < planned; });
  jobs = 0;
  for (const std::size_t i : order) jobs += queues[i].waiting;

  BatchDecision decision{std::vector<int>(queues.size()), run_size_for(std::min(jobs, planned), allowed), {}};
  // In turns, so that a fast file cannot crowd out a camera.
  for (int left = std::min(jobs, decision.run_size); left > 0;) {
    for (const std::size_t i : order) {
      if (left == 0 || decision.take[i] == queues[i].waiting) continue;
      ++decision.take[i];
      --left;
    }
  }
  return decision;
}

Clock::duration patience(Clock::duration bound, Clock::duration run_time) {
  // On cores that others share, one run may take twice as long as the last few. A model that is slower than the bound
  // should still run on some frames.
  return std::max(bound - 2 * run_time, bound / 4);
}

std::optional<Clock::duration> longest_wait(const BatchRules& rules, Clock::duration run_time) {
  if (!rules.bound || run_time > *rules.bound / 2 || rules.timeout > *rules.bound / 4) return std::nullopt;
  return *rules.bound - *rules.bound / 16;  // The frame has yet to leave.
}

std::vector<int> graph_sizes(int largest) {
  std::vector<int> sizes;
  for (int size = 1; size < largest; size *= 2) sizes.push_back(size);
  sizes.push_back(largest);
  return sizes;
}

int stream_depth(const BatchRules& rules, int streams) {
  constexpr int kLeast = 3;  // One filling, one running and one leaving.
  constexpr int kMostWhenLive = 8;
  // Between them the streams hold four batches: one filling, two running and one leaving.
  const int share = std::min(4 * rules.most / std::max(streams, 1) + 1, 2 * rules.most);
  return std::max(kLeast, rules.live ? std::min(share, kMostWhenLive) : share);
}

}  // namespace gsttorch
