#include "engine/inference/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "engine/core/log.hpp"

namespace gsttorch {

BatchDecision Scheduler::decide_unlocked(std::span<const int> sizes) {
  std::vector<QueueState> states;
  states.reserve(queues_.size());
  for (Queue* queue : queues_) {
    queue->regions_left_.clear();
    for (const Ticket* ticket : queue->waiting_) queue->regions_left_.push_back(ticket->regions_left_unlocked());
    const auto oldest = queue->waiting_.empty() ? Clock::time_point() : queue->waiting_.front()->submitted_;
    states.push_back({queue->rules_, queue->regions_left_, oldest, queue->idle_, queue->last_served_});
  }
  return decide_batch(states, sizes, Clock::now());
}

Scheduler::Batch Scheduler::take(std::span<const int> sizes, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  Batch batch;
  while (!stop.stop_requested() && batch.slots.empty()) {
    batch.started = Clock::now();
    for (Queue* queue : queues_) queue->expire_unlocked(batch.started);
    const BatchDecision decision = decide_unlocked(sizes);
    const auto changed = [&, seen = changes_] { return changes_ != seen; };
    if (decision.deadline) {
      work_changed_.wait_until(lock, stop, *decision.deadline, changed);
    } else if (decision.take.empty()) {
      work_changed_.wait(lock, stop, changed);
    }
    batch.run_size = decision.run_size;
    batch.tickets.reserve(decision.run_size);
    batch.ranges.reserve(decision.run_size);
    batch.slots.reserve(decision.run_size);
    for (std::size_t i = 0; i < decision.take.size(); ++i) queues_[i]->dispatch_unlocked(decision.take[i], batch);
  }
  ++batches_;
  // Another worker must now watch the jobs that are left.
  ++changes_;
  work_changed_.notify_one();
  return batch;
}

void Scheduler::finish(const Batch& batch, bool ran) {
  const Clock::time_point now = Clock::now();
  const Clock::duration run_time = now - batch.started;
  Log(LogTopic::batch)
      .debug("Ran a batch in ", std::chrono::duration<double, std::milli>(run_time).count(),
             " ms: frames=", batch.tickets.size(), " regions=", batch.slots.size(), " padded-size=", batch.run_size);
  std::vector<std::shared_ptr<std::condition_variable>> to_wake;
  to_wake.reserve(batch.tickets.size());
  std::unique_lock lock(mutex_);
  run_time_ = std::max(run_time, run_time_ - run_time_ / 16);
  last_run_times_ = {last_run_times_[1], run_time};
  for (std::size_t i = 0; i < batch.tickets.size(); ++i) {
    Ticket* ticket = batch.tickets[i];
    const auto failed = [&](const BatchSlot* slot) { return slot->failure && slot->source == &ticket->job_.source; };
    // The other regions of a job that has failed would run for nothing.
    if (ticket->is_queued_ && (!ran || std::ranges::any_of(batch.slots, failed)))
      ticket->queue_.withdraw_unlocked(*ticket);
    ticket->is_cancelled_ = ticket->is_cancelled_ || !ran;
    ticket->job_.timing.batch = static_cast<int>(batch.slots.size());
    ticket->job_.timing.elapsed = std::max(ticket->job_.timing.elapsed, now - ticket->submitted_);
    // Two workers may end their batches in either order.
    if (batch.ranges[i].first == ticket->finished_) ticket->finished_ = batch.ranges[i].second;
    if (--ticket->running_batches_ == 0) ticket->finished_ = ticket->job_.dispatched;
    to_wake.push_back(ticket->queue_.job_ended_);
  }
  // Each wake-up is a system call, and a stream that woke under the lock would only go to sleep on that.
  lock.unlock();
  for (const std::shared_ptr<std::condition_variable>& job_ended : to_wake) job_ended->notify_all();
}

Scheduler::Queue::Queue(Scheduler& scheduler, const BatchRules& rules) : scheduler_(scheduler), rules_(rules) {
  const std::scoped_lock lock(scheduler_.mutex_);
  scheduler_.queues_.push_back(this);
}

Scheduler::Queue::~Queue() {
  const std::scoped_lock lock(scheduler_.mutex_);
  std::erase(scheduler_.queues_, this);
  notify_workers_unlocked();
}

void Scheduler::Queue::notify_workers_unlocked() {
  ++scheduler_.changes_;
  scheduler_.work_changed_.notify_one();
}

// A frame that will be incomplete in any case gains little from keeping its turn, so it lets every camera in.
bool Scheduler::Queue::keeps_another_waiting_unlocked() const {
  const auto batches = (std::ssize(waiting_.front()->job_.slots) + rules_.max_batch - 1) / rules_.max_batch;
  const bool is_too_long =
      rules_.max_latency && std::ranges::min(scheduler_.last_run_times_) > *rules_.max_latency / batches;
  return std::ranges::any_of(scheduler_.queues_, [&](const Queue* other) {
    return other != this && !other->waiting_.empty() &&
           (is_more_urgent(other->rules_, rules_) || (is_too_long && other->rules_.live));
  });
}

void Scheduler::Queue::dispatch_unlocked(int regions, Batch& batch) {
  while (regions > 0) {
    Ticket& ticket = *waiting_.front();
    Job& job = ticket.job_;
    const int first = job.dispatched;
    if (first == 0) job.timing.queued = batch.started - ticket.submitted_;
    for (; regions > 0 && ticket.regions_left_unlocked() > 0; --regions)
      batch.slots.push_back(&job.slots[job.dispatched++]);
    batch.tickets.push_back(&ticket);
    batch.ranges.emplace_back(first, job.dispatched);
    ++ticket.running_batches_;
    // A stream keeps its turn until its frame is complete, unless another cannot wait that long.
    if (ticket.regions_left_unlocked() > 0) {
      if (keeps_another_waiting_unlocked()) last_served_ = scheduler_.batches_ + 1;
      return;
    }
    waiting_.pop_front();
    ticket.is_queued_ = false;
    last_served_ = scheduler_.batches_ + 1;
  }
}

void Scheduler::Queue::expire_unlocked(Clock::time_point now) {
  const Ticket* newest = waiting_.empty() ? nullptr : waiting_.back();
  const auto expired = std::erase_if(waiting_, [&](Ticket* ticket) {
    Job& job = ticket->job_;
    const bool is_replaced = ticket != newest && job.dispatched == 0 && ticket->stale_ <= now;
    if (ticket->expires_ > now && !is_replaced) return false;
    job.expired = true;
    job.timing.elapsed = std::max(job.timing.elapsed, std::min(now, ticket->expires_) - ticket->submitted_);
    ticket->is_queued_ = false;
    // The frame has had its turn, although it is incomplete.
    if (job.dispatched > 0) last_served_ = scheduler_.batches_;
    return true;
  });
  if (expired > 0) job_ended_->notify_all();
}

void Scheduler::Queue::withdraw_unlocked(Ticket& ticket) {
  if (std::exchange(ticket.is_queued_, false)) std::erase(waiting_, &ticket);
}

void Scheduler::Queue::set_rules(const BatchRules& rules) {
  const std::scoped_lock lock(scheduler_.mutex_);
  rules_ = rules;
  notify_workers_unlocked();
}

int Scheduler::Queue::depth() const {
  const std::scoped_lock lock(scheduler_.mutex_);
  return stream_depth(rules_, static_cast<int>(scheduler_.queues_.size()));
}

// A job goes on while there is time for one more batch. If there is too little for all of its batches, it starts only
// as its stream's newest job. So a machine that is too slow for any whole frame still runs as much of some as it can.
void Scheduler::Queue::set_deadlines_unlocked(Ticket& ticket) const {
  if (!rules_.max_latency) return;
  const Clock::duration max_latency = *rules_.max_latency;
  const int batches = (ticket.regions_left_unlocked() + rules_.max_batch - 1) / rules_.max_batch;
  // A job must outlast its own wait for a batch to fill.
  const auto after = [&](Clock::duration wait) { return ticket.submitted_ + std::max(wait, 2 * rules_.timeout); };
  ticket.expires_ = after(max_queue_time(max_latency, scheduler_.run_time_));
  if (batches > 1) ticket.stale_ = after(max_age_at_start(max_latency, scheduler_.run_time_, batches));
  if (const auto longest = max_result_wait(rules_, std::ranges::min(scheduler_.last_run_times_)))
    ticket.due_ = ticket.submitted_ + *longest;
}

std::unique_ptr<Scheduler::Ticket> Scheduler::Queue::submit(Job job) {
  auto ticket = std::make_unique<Ticket>(*this, std::move(job));
  if (ticket->job_.slots.empty()) return ticket;
  const std::scoped_lock lock(scheduler_.mutex_);
  set_deadlines_unlocked(*ticket);
  waiting_.push_back(ticket.get());
  ticket->is_queued_ = true;
  idle_ = false;
  notify_workers_unlocked();
  return ticket;
}

void Scheduler::Queue::mark_idle() {
  const std::scoped_lock lock(scheduler_.mutex_);
  if (!std::exchange(idle_, true)) notify_workers_unlocked();
}

void Scheduler::Queue::cancel() {
  const std::scoped_lock lock(scheduler_.mutex_);
  for (Ticket* ticket : waiting_) {
    ticket->is_queued_ = false;
    ticket->is_cancelled_ = true;
  }
  waiting_.clear();
  job_ended_->notify_all();
}

Scheduler::Ticket::Ticket(Queue& queue, Job job) : queue_(queue), job_(std::move(job)) {
  for (BatchSlot& slot : job_.slots) {
    slot.source = &job_.source;
    slot.config = job_.config.get();
  }
}

Scheduler::Ticket::~Ticket() {
  std::unique_lock lock(queue_.scheduler_.mutex_);
  queue_.withdraw_unlocked(*this);
  queue_.job_ended_->wait(lock, [&] { return running_batches_ == 0; });
}

// Under overload every worker is busy, so the thread that waits for a job also watches its expiry.
void Scheduler::Ticket::wait_for_dispatch(std::unique_lock<std::mutex>& lock) {
  while (is_queued_ && expires_ != Clock::time_point::max()) {
    if (!queue_.job_ended_->wait_until(lock, expires_, [&] { return !is_queued_; }))
      queue_.expire_unlocked(Clock::now());
  }
}

Job* Scheduler::Ticket::wait() {
  std::unique_lock lock(queue_.scheduler_.mutex_);
  wait_for_dispatch(lock);
  queue_.job_ended_->wait(lock, [&] { return has_ended_unlocked(); });
  return is_cancelled_ ? nullptr : &job_;
}

std::optional<Clock::duration> Scheduler::Ticket::wait_until_overdue() {
  if (!due_) return std::nullopt;
  const Clock::time_point due = *due_;
  std::unique_lock lock(queue_.scheduler_.mutex_);
  wait_for_dispatch(lock);
  if (queue_.job_ended_->wait_until(lock, due, [&] { return has_ended_unlocked(); })) return std::nullopt;
  return due - submitted_;
}

std::pair<Job*, int> Scheduler::Ticket::finished_part() {
  const std::scoped_lock lock(queue_.scheduler_.mutex_);
  return {&job_, is_cancelled_ ? 0 : finished_};
}

bool Scheduler::Ticket::is_running() const {
  const std::scoped_lock lock(queue_.scheduler_.mutex_);
  return running_batches_ > 0;
}

}  // namespace gsttorch
