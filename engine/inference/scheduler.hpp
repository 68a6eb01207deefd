// The queues between streams and workers. Thread-safe. It has one lock, and calls nothing while it holds that.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "engine/inference/policy.hpp"

namespace gsttorch {

class Scheduler {
 public:
  class Queue;
  class Ticket;

  struct Batch {
    std::vector<Ticket*> tickets;             // One for each frame.
    std::vector<std::pair<int, int>> ranges;  // For each ticket, the first of its regions here, and one past the last.
    std::vector<BatchSlot*> slots;
    int run_size = 0;
    Clock::time_point started;
  };

  // Waits for the next batch, which is empty once `stop` is requested.
  Batch take(std::span<const int> sizes, const std::stop_token& stop);
  // After this the worker must not touch the batch's slots. If the batch did not run, its jobs count as cancelled.
  void finish(const Batch& batch, bool ran = true);

 private:
  BatchDecision decide_unlocked(std::span<const int> sizes);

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
  // How many frames the stream should have in flight.
  int depth() const;

  // Never blocks, so the caller must keep to depth(). A job without regions ends at once.
  std::unique_ptr<Ticket> submit(Job job);
  // Says that nothing more will come for now, so that no batch waits for this stream. The next submit() ends that.
  void mark_idle();
  // Cancels every job that still has a region waiting.
  void cancel();

 private:
  friend Scheduler;
  friend Ticket;
  void notify_workers_unlocked();
  void set_deadlines_unlocked(Ticket& ticket) const;
  bool keeps_another_waiting_unlocked() const;
  void dispatch_unlocked(int regions, Batch& batch);
  void expire_unlocked(Clock::time_point now);
  void withdraw_unlocked(Ticket& ticket);

  Scheduler& scheduler_;
  BatchRules rules_;
  bool idle_ = false;
  std::uint64_t last_served_ = 0;
  std::deque<Ticket*> waiting_;    // The jobs that still have regions to dispatch. Only the first can have started.
  std::vector<int> regions_left_;  // Backs QueueState::waiting, and keeps its capacity between decisions.
  // A worker notifies it after releasing the lock, when the queue may already be gone.
  const std::shared_ptr<std::condition_variable> job_ended_ = std::make_shared<std::condition_variable>();
};

// Owns a job. The destructor withdraws the regions that wait, and waits for those that run. The frame is then free.
class Scheduler::Ticket {
 public:
  Ticket(Queue& queue, Job job);
  ~Ticket();
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  // The job once it has run, failed or expired. Null if it was cancelled.
  Job* wait();
  // Waits as long as the stream's max_latency allows. If the job has not ended by then, gives the time since its
  // submission.
  std::optional<Clock::duration> wait_until_overdue();
  // For an overdue job: the job, and how many of its regions, from the first, have ended. No worker touches those
  // again.
  std::pair<Job*, int> finished_part();
  // Whether a batch is reading the frame.
  bool is_running() const;

 private:
  friend Scheduler;
  friend Queue;

  void wait_for_dispatch(std::unique_lock<std::mutex>& lock);
  int regions_left_unlocked() const { return static_cast<int>(job_.slots.size()) - job_.dispatched; }
  bool has_ended_unlocked() const { return !is_queued_ && running_batches_ == 0; }

  Queue& queue_;
  Job job_;
  Clock::time_point submitted_ = Clock::now();
  Clock::time_point expires_ = Clock::time_point::max();  // The regions that still wait at this time are dropped.
  Clock::time_point stale_ = Clock::time_point::max();    // If it has not started by then, a newer job replaces it.
  std::optional<Clock::time_point> due_;
  bool is_queued_ = false;
  bool is_cancelled_ = false;
  int running_batches_ = 0;
  int finished_ = 0;  // So many regions from the first have surely ended.
};

}  // namespace gsttorch
