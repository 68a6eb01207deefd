#include "engine/inference/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace gsttorch {

BatchDecision Scheduler::plan_unlocked(std::span<const int> sizes) const {
  std::vector<QueueState> states;
  states.reserve(queues_.size());
  for (const Queue* queue : queues_) {
    const auto oldest = queue->waiting_.empty() ? Clock::time_point() : queue->waiting_.front()->submitted_;
    states.push_back({queue->rules_, static_cast<int>(queue->waiting_.size()), oldest, queue->hurried_, queue->turn_});
  }
  return decide_batch(states, sizes, Clock::now());
}

Scheduler::Batch Scheduler::take(std::span<const int> sizes, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  Batch batch;
  while (!stop.stop_requested() && batch.jobs.empty()) {
    batch.left = Clock::now();
    for (Queue* queue : queues_) queue->expire_unlocked(batch.left);
    const BatchDecision decision = plan_unlocked(sizes);
    const auto changed = [&, seen = changes_] { return changes_ != seen; };
    if (decision.deadline) {
      work_changed_.wait_until(lock, stop, *decision.deadline, changed);
    } else if (decision.take.empty()) {
      work_changed_.wait(lock, stop, changed);
    }
    batch.run_size = decision.run_size;
    for (std::size_t i = 0; i < decision.take.size(); ++i) {
      for (int taken = 0; taken < decision.take[i]; ++taken) {
        Ticket* ticket = queues_[i]->waiting_.front();
        queues_[i]->waiting_.pop_front();
        queues_[i]->turn_ = batches_ + 1;
        ticket->state_ = Ticket::State::running;
        batch.tickets.push_back(ticket);
        batch.jobs.push_back(&ticket->job_);
      }
    }
  }
  ++batches_;
  // What is left becomes another worker's to watch.
  ++changes_;
  work_changed_.notify_one();
  return batch;
}

void Scheduler::finish(const Batch& batch, bool ran) {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  run_time_ = std::max(now - batch.left, run_time_ - run_time_ / 16);
  last_run_times_ = {last_run_times_[1], now - batch.left};
  for (Ticket* ticket : batch.tickets) {
    ticket->job_.batch = static_cast<int>(batch.jobs.size());
    ticket->job_.queued = batch.left - ticket->submitted_;
    ticket->job_.elapsed = now - ticket->submitted_;
    ticket->state_ = ran ? Ticket::State::done : Ticket::State::cancelled;
    ticket->queue_.job_ended_.notify_all();
  }
}

Scheduler::Queue::Queue(Scheduler& scheduler, const BatchRules& rules) : scheduler_(scheduler), rules_(rules) {
  const std::scoped_lock lock(scheduler_.mutex_);
  scheduler_.queues_.push_back(this);
}

Scheduler::Queue::~Queue() {
  const std::scoped_lock lock(scheduler_.mutex_);
  std::erase(scheduler_.queues_, this);
  announce_unlocked();
}

void Scheduler::Queue::announce_unlocked() {
  ++scheduler_.changes_;
  scheduler_.work_changed_.notify_one();
}

void Scheduler::Queue::expire_unlocked(Clock::time_point now) {
  const auto expired = std::erase_if(waiting_, [&](Ticket* ticket) {
    if (ticket->expires_ > now) return false;
    ticket->job_.expired = true;
    ticket->job_.elapsed = ticket->expires_ - ticket->submitted_;
    ticket->state_ = Ticket::State::done;
    return true;
  });
  if (expired > 0) job_ended_.notify_all();
}

void Scheduler::Queue::set_rules(const BatchRules& rules) {
  const std::scoped_lock lock(scheduler_.mutex_);
  rules_ = rules;
  announce_unlocked();
}

int Scheduler::Queue::depth() const {
  const std::scoped_lock lock(scheduler_.mutex_);
  return stream_depth(rules_, static_cast<int>(scheduler_.queues_.size()));
}

std::unique_ptr<Scheduler::Ticket> Scheduler::Queue::submit(Job job) {
  auto ticket = std::make_unique<Ticket>(*this, std::move(job));
  const std::scoped_lock lock(scheduler_.mutex_);
  if (rules_.bound) {
    // It must outlast its own wait for company.
    ticket->expires_ = ticket->submitted_ + std::max(patience(*rules_.bound, scheduler_.run_time_), 2 * rules_.timeout);
    if (const auto longest = longest_wait(rules_, std::ranges::min(scheduler_.last_run_times_)))
      ticket->due_ = ticket->submitted_ + *longest;
  }
  waiting_.push_back(ticket.get());
  hurried_ = false;
  announce_unlocked();
  return ticket;
}

void Scheduler::Queue::hurry() {
  const std::scoped_lock lock(scheduler_.mutex_);
  if (!std::exchange(hurried_, true)) announce_unlocked();
}

void Scheduler::Queue::cancel() {
  const std::scoped_lock lock(scheduler_.mutex_);
  for (Ticket* ticket : waiting_) ticket->state_ = Ticket::State::cancelled;
  waiting_.clear();
  job_ended_.notify_all();
}

Scheduler::Ticket::~Ticket() {
  std::unique_lock lock(queue_.scheduler_.mutex_);
  if (state_ == State::waiting) std::erase(queue_.waiting_, this);
  queue_.job_ended_.wait(lock, [&] { return state_ != State::running; });
}

// Workers are all busy when it matters, so whoever waits watches the time.
void Scheduler::Ticket::wait_for_start(std::unique_lock<std::mutex>& lock) {
  if (expires_ != Clock::time_point::max() &&
      !queue_.job_ended_.wait_until(lock, expires_, [&] { return state_ != State::waiting; })) {
    queue_.expire_unlocked(Clock::now());
  }
}

const Job* Scheduler::Ticket::wait() {
  std::unique_lock lock(queue_.scheduler_.mutex_);
  wait_for_start(lock);
  queue_.job_ended_.wait(lock, [&] { return has_ended_unlocked(); });
  return state_ == State::done ? &job_ : nullptr;
}

std::optional<Clock::duration> Scheduler::Ticket::wait_until_overdue() {
  if (!due_) return std::nullopt;
  const Clock::time_point due = *due_;
  std::unique_lock lock(queue_.scheduler_.mutex_);
  wait_for_start(lock);
  if (queue_.job_ended_.wait_until(lock, due, [&] { return has_ended_unlocked(); })) return std::nullopt;
  return due - submitted_;
}

bool Scheduler::Ticket::is_running() const {
  const std::scoped_lock lock(queue_.scheduler_.mutex_);
  return state_ == State::running;
}

}  // namespace gsttorch
