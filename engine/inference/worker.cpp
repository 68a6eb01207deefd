#include "engine/inference/worker.hpp"

#include <pthread.h>

#include <algorithm>
#include <future>

#include "engine/core/log.hpp"
#include "engine/device/exit_gate.hpp"
#include "engine/device/gpu_fault.hpp"

namespace gsttorch {
namespace {

// Runs batches, and splits them when GPU memory runs out. Full batches are tried again after a minute.
class BatchSplitter {
 public:
  BatchSplitter(BatchExecutor& executor, std::shared_mutex& running, std::span<const int> sizes)
      : executor_(executor), running_(running), all_(sizes), fitting_(sizes) {}

  std::span<const int> sizes() {
    if (Clock::now() > retry_at_) fitting_ = all_;
    return fitting_;
  }

  // Gives each slot its result or its failure.
  void run(BatchSlots slots, int run_size) {
    try {
      const std::shared_lock shared(running_);
      executor_.run(slots, run_size);
      return;
    } catch (const OutOfGpuMemory& error) {
      if (run_size == all_.front()) return run_alone(slots, run_size);
      fitting_ = {all_.begin(), std::ranges::lower_bound(all_, run_size)};
      retry_at_ = Clock::now() + std::chrono::minutes(1);
      Log(LogTopic::batch).info("Batches shrink to ", fitting_.back(), ", since ", error.shortage().describe());
      for (BatchSlot* slot : slots) slot->shortage = error.shortage();
    } catch (...) {
      return fail(slots);
    }
    while (!slots.empty()) {
      const BatchSlots part = slots.first(std::min<std::size_t>(slots.size(), fitting_.back()));
      run(part, *std::ranges::lower_bound(fitting_, static_cast<int>(part.size())));
      slots = slots.subspan(part.size());
    }
  }

 private:
  // Another worker's batch may hold the memory that was lacking, so this waits until no other runs.
  void run_alone(BatchSlots slots, int run_size) {
    try {
      const std::scoped_lock alone(running_);
      executor_.run(slots, run_size);
    } catch (...) {
      fail(slots);
    }
  }

  static void fail(BatchSlots slots) {
    for (BatchSlot* slot : slots) slot->failure = std::current_exception();
  }

  BatchExecutor& executor_;
  std::shared_mutex& running_;
  std::span<const int> all_;
  std::span<const int> fitting_;
  Clock::time_point retry_at_;
};

void run_worker_loop(Scheduler& scheduler, BatchSplitter splitter, const std::stop_token& stop) {
  for (;;) {
    const Scheduler::Batch batch = scheduler.take(splitter.sizes(), stop);
    if (batch.slots.empty()) return;
    scheduler.finish(batch, unless_exiting([&] { splitter.run(batch.slots, batch.run_size); }));
  }
}

}  // namespace

Worker::Worker(Scheduler& scheduler, std::shared_mutex& running, std::vector<int> sizes,
               const std::function<std::unique_ptr<BatchExecutor>()>& make_executor) {
  std::promise<void> made;
  std::future<void> ready = made.get_future();
  thread_ = std::jthread([&, made = std::move(made), sizes = std::move(sizes)](const std::stop_token& stop) mutable {
    pthread_setname_np(pthread_self(), "torch-worker");
    std::unique_ptr<BatchExecutor> executor;
    try {
      executor = make_executor();
      replays_graphs_ = executor->replays_graphs();
      graph_obstacle_ = executor->graph_obstacle();
    } catch (...) {
      made.set_exception(std::current_exception());
      return;
    }
    made.set_value();
    run_worker_loop(scheduler, {*executor, running, sizes}, stop);
  });
  ready.get();
}

}  // namespace gsttorch
