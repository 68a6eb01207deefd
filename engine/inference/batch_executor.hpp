// The three stages of a batch: preprocessing, the network and decoding. They are the same on every device.
#pragma once

#include <memory>
#include <string>

#include "cuda/trace_range.hpp"
#include "engine/backends/runner.hpp"
#include "engine/inference/job.hpp"
#include "engine/tasks/task.hpp"

namespace gsttorch {

template <Space S>
class Preprocessor {
 public:
  virtual ~Preprocessor() = default;
  // Writes each slot's region to the runner's input.
  virtual void fill(const Runner<S>& runner, BatchSlots slots) = 0;
};

// Runs batches for one worker. It is made, used and destroyed on that worker's thread.
class BatchExecutor {
 public:
  virtual ~BatchExecutor() = default;
  // `run_size` includes padding. Whether it returns or throws, it has stopped reading the slots' frames.
  virtual void run(BatchSlots slots, int run_size) = 0;
  virtual bool replays_graphs() const = 0;
  virtual std::string graph_obstacle() const = 0;
};

template <Space S>
struct BatchStages {
  std::unique_ptr<Preprocessor<S>> preprocessor;
  std::unique_ptr<Runner<S>> runner;
  std::unique_ptr<Decoder<S>> decoder;

  void run(BatchSlots slots, int run_size) const {
    traced("letterbox", [&] { preprocessor->fill(*runner, slots); });
    const Outputs<S> outputs = traced("model", [&] { return runner->run(run_size); });
    traced("select", [&] { decoder->decode(outputs, slots); });
  }
};

}  // namespace gsttorch
