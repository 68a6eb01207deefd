// The queues between streams and workers. Thread-safe. It has one lock, and calls nothing while it holds that.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>

#include "engine/inference/policy.hpp"

namespace gsttorch {

class Scheduler {
 public:
  class Queue;
  class Ticket;

  struct Batch {
    std::vector<Ticket*> tickets;
    std::vector<Job*> jobs;
    int run_size = 0;
    Clock::time_point left;
  };

  // Waits for the next batch. It is empty once `stop` is requested.
  Batch take(std::span<const int> sizes, const std::stop_token& stop);
  // After this the worker must not touch the batch's jobs. If they did not run they count as cancelled.
  void finish(const Batch& batch, bool ran = true);

 private:
  BatchDecision plan_unlocked(std::span<const int> sizes) const;

  mutable std::mutex mutex_;
  std::condition_variable_any work_changed_;
  std::uint64_t changes_ = 0;
  std::uint64_t batches_ = 0;
  Clock::duration run_time_{};  // Of the slowest recent batch.
  std::array<Clock::duration, 2> last_run_times_{Clock::duration::max(), Clock::duration::max()};
  std::vector<Queue*> queues_;
};

// One stream's place in the scheduler. It must outlive its tickets.
class Scheduler::Queue {
 public:
  Queue(Scheduler& scheduler, const BatchRules& rules);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  void set_rules(const BatchRules& rules);
  int depth() const;

  // Never blocks: the caller keeps to depth().
  std::unique_ptr<Ticket> submit(Job job);
  // Says that nothing more will come for now, so that waiting jobs need not wait for it.
  void hurry();
  // Cancels the jobs that have not started.
  void cancel();

 private:
  friend Scheduler;
  friend Ticket;
  void announce_unlocked();
  void expire_unlocked(Clock::time_point now);

  Scheduler& scheduler_;
  BatchRules rules_;
  bool hurried_ = false;
  std::uint64_t turn_ = 0;
  std::deque<Ticket*> waiting_;
  std::condition_variable job_ended_;
};

// Owns a job. Destroying it withdraws the job or, if that is running, waits for it: the frame is then free.
class Scheduler::Ticket {
 public:
  Ticket(Queue& queue, Job job) : queue_(queue), job_(std::move(job)) {}
  ~Ticket();
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  // The job once it has run or expired, or null if it was cancelled.
  const Job* wait();
  // Waits as long as its stream's bound allows. If the job still runs then, gives the time since its submission.
  std::optional<Clock::duration> wait_until_overdue();
  bool is_running() const;

 private:
  friend Scheduler;
  friend Queue;
  enum class State : std::uint8_t { waiting, running, done, cancelled };

  void wait_for_start(std::unique_lock<std::mutex>& lock);
  bool has_ended_unlocked() const { return state_ == State::done || state_ == State::cancelled; }

  Queue& queue_;
  Job job_;
  Clock::time_point submitted_ = Clock::now();
  Clock::time_point expires_ = Clock::time_point::max();  // If it has not started by then.
  std::optional<Clock::time_point> due_;
  State state_ = State::waiting;
};

}  // namespace gsttorch
