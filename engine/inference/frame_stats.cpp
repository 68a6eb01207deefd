#include "engine/inference/frame_stats.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace gsttorch {
namespace {

constexpr std::chrono::milliseconds kCheckpointSpacing(250);

double milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

}  // namespace

void FrameStats::checkpoint_unlocked(Clock::time_point now) {
  if (checkpoints_.empty() || now - checkpoints_.back().time >= kCheckpointSpacing)
    checkpoints_.push_back({now, inferred_ + skipped_, inferred_});
  while (now - checkpoints_.front().time > kRateSpan) checkpoints_.pop_front();
}

void FrameStats::count_inferred(int batch, const Stages& stages, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  ++inferred_;
  if (batch > 0) {
    ++batched_;
    batches_ += 1.0 / batch;
  }
  latest_.push_back(stages);
  if (latest_.size() > kWindow) latest_.pop_front();
  checkpoint_unlocked(now);
}

void FrameStats::count_partial() {
  const std::scoped_lock lock(mutex_);
  ++partial_;
}

void FrameStats::count_skipped(bool overloaded, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  ++skipped_;
  overloaded_ += overloaded ? 1 : 0;
  checkpoint_unlocked(now);
}

FrameStats::Summary FrameStats::summary(Clock::time_point now) const {
  std::unique_lock lock(mutex_);
  Summary summary{.inferred = inferred_, .skipped = skipped_, .overloaded = overloaded_, .partial = partial_};
  const auto since = std::ranges::lower_bound(checkpoints_, now - kRateSpan, {}, &Checkpoint::time);
  if (since != checkpoints_.end() && now > since->time) {
    const double seconds = milliseconds(now - since->time) / 1000;
    summary.frame_rate = static_cast<double>(inferred_ + skipped_ - since->frames) / seconds;
    summary.inference_rate = static_cast<double>(inferred_ - since->inferred) / seconds;
  }
  if (inferred_ == 0) return summary;
  if (batched_ > 0) summary.mean_batch = static_cast<double>(batched_) / batches_;
  const std::deque<Stages> latest = latest_;
  lock.unlock();

  std::vector<double> totals;
  for (const Stages& stages : latest) {
    totals.push_back(milliseconds(std::accumulate(stages.begin(), stages.end(), Clock::duration())));
    for (std::size_t i = 0; i < stages.size(); ++i) summary.mean_stage_ms[i] += milliseconds(stages[i]);
  }
  for (double& stage : summary.mean_stage_ms) stage /= static_cast<double>(latest.size());
  std::ranges::sort(totals);
  const auto percentile = [&](std::size_t percent) { return totals[(totals.size() * percent + 99) / 100 - 1]; };
  summary.median_ms = percentile(50);
  summary.p95_ms = percentile(95);
  summary.p99_ms = percentile(99);
  return summary;
}

}  // namespace gsttorch
