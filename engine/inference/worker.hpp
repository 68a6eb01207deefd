#pragma once

#include <functional>
#include <shared_mutex>
#include <thread>

#include "engine/inference/batch_executor.hpp"
#include "engine/inference/scheduler.hpp"

namespace gsttorch {

// A thread that takes batches from the scheduler and runs them on its executor. It never calls into a stream.
class Worker {
 public:
  // Returns once the executor is made and warmed up, and rethrows if that fails. Workers that use the same memory
  // share `running`.
  Worker(Scheduler& scheduler, std::shared_mutex& running, std::vector<int> sizes,
         const std::function<std::unique_ptr<BatchExecutor>()>& make_executor);

  bool replays_graphs() const { return replays_graphs_; }
  const std::string& graph_obstacle() const { return graph_obstacle_; }

 private:
  bool replays_graphs_ = false;
  std::string graph_obstacle_;
  std::jthread thread_;
};

}  // namespace gsttorch
