#include "engine/inference/policy.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace gsttorch {
namespace {

bool may_send_soon(const QueueState& queue) {
  return !queue.idle && (!queue.rules.live || queue.waiting.empty());
}

// Pads up to the next size if that wastes little, and otherwise leaves the rest for the next batch.
int run_size_for(int regions, std::span<const int> sizes) {
  const auto above = std::ranges::lower_bound(sizes, regions);
  constexpr int kCheapPadding = 3;
  return *above - regions <= std::max(kCheapPadding, *above / 4) ? *above : *std::prev(above);
}

int waiting_regions(std::span<const QueueState> queues, std::span<const std::size_t> order) {
  int regions = 0;
  for (const std::size_t i : order)
    regions = std::accumulate(queues[i].waiting.begin(), queues[i].waiting.end(), regions);
  return regions;
}

// Takes one frame from each queue in turn, so that a fast file cannot crowd out a camera.
std::vector<int> round_robin(std::span<const QueueState> queues, std::span<const std::size_t> order, int slots) {
  std::vector<int> take(queues.size());
  for (std::size_t frame = 0; slots > 0; ++frame) {
    for (const std::size_t i : order) {
      if (frame >= queues[i].waiting.size()) continue;
      const int regions = std::min(slots, queues[i].waiting[frame]);
      take[i] += regions;
      slots -= regions;
    }
  }
  return take;
}

}  // namespace

BatchDecision decide_batch(std::span<const QueueState> queues, std::span<const int> sizes, Clock::time_point now) {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < queues.size(); ++i) {
    if (!queues[i].waiting.empty()) order.push_back(i);
  }
  if (order.empty()) return {};
  // The stream that was served longest ago comes first, so that under overload a slow camera gets as many frames
  // inferred as a fast one.
  std::ranges::stable_sort(order, {},
                           [&](std::size_t i) { return std::pair(queues[i].last_served, queues[i].oldest); });
  const auto deadline_of = [&](std::size_t i) { return queues[i].oldest + queues[i].rules.timeout; };
  const Clock::time_point deadline = deadline_of(std::ranges::min(order, {}, deadline_of));

  // The first stream sets the size. Streams that allow only smaller batches wait until they are first.
  const std::span<const int> allowed(sizes.begin(), std::ranges::upper_bound(sizes, queues[order[0]].rules.max_batch));
  const int all_regions = waiting_regions(queues, order);
  if (all_regions < allowed.back() && now < deadline && std::ranges::any_of(queues, may_send_soon)) {
    return {.take = {}, .deadline = deadline};
  }
  const int planned = run_size_for(std::min(all_regions, allowed.back()), allowed);
  std::erase_if(order, [&](std::size_t i) { return queues[i].rules.max_batch < planned; });
  const int regions = waiting_regions(queues, order);
  const int run_size = run_size_for(std::min(regions, planned), allowed);
  return {round_robin(queues, order, std::min(regions, run_size)), run_size, {}};
}

Clock::duration max_queue_time(Clock::duration max_latency, Clock::duration run_time) {
  // On cores that others share, one run may take twice as long as the last few. A model that is slower than
  // max_latency should still run on some frames.
  return std::max(max_latency - 2 * run_time, max_latency / 4);
}

Clock::duration max_age_at_start(Clock::duration max_latency, Clock::duration run_time, int batches) {
  return std::max(max_latency - 2 * batches * run_time, Clock::duration());
}

bool is_more_urgent(const BatchRules& first, const BatchRules& second) {
  const auto patience = [](const BatchRules& rules) {
    return std::pair(!rules.live, rules.max_latency.value_or(Clock::duration::max()));
  };
  return patience(first) < patience(second);
}

std::optional<Clock::duration> max_result_wait(const BatchRules& rules, Clock::duration run_time) {
  if (!rules.max_latency) return std::nullopt;
  const Clock::duration max_latency = *rules.max_latency;
  if (run_time > max_latency / 2 || rules.timeout > max_latency / 4) return std::nullopt;
  return max_latency - max_latency / 16;  // The rest is for pushing the frame downstream.
}

std::vector<int> graph_sizes(int largest) {
  std::vector<int> sizes;
  for (int size = 1; size < largest; size *= 2) sizes.push_back(size);
  sizes.push_back(largest);
  return sizes;
}

int stream_depth(const BatchRules& rules, int streams) {
  constexpr int kMin = 3;  // One filling, one running and one leaving.
  constexpr int kMaxWhenLive = 8;
  // Between them the streams hold four batches: one filling, two running and one leaving.
  const int share = std::min(4 * rules.max_batch / std::max(streams, 1) + 1, 2 * rules.max_batch);
  return std::max(kMin, rules.live ? std::min(share, kMaxWhenLive) : share);
}

}  // namespace gsttorch
