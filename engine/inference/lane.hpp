// A batch's way through preprocessing, the model and decoding: the same for every placement.
#pragma once

#include <memory>
#include <span>

#include "cuda/trace_range.hpp"
#include "engine/backends/runner.hpp"
#include "engine/inference/job.hpp"
#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

using Jobs = std::span<Job* const>;

template <Space S>
class Preprocessor {
 public:
  virtual ~Preprocessor() = default;
  virtual void fill(const Runner<S>& runner, Jobs jobs) = 0;
};

template <Space S>
class Decoder {
 public:
  virtual ~Decoder() = default;
  // Gives each job its boxes. All of the batch's work is done on return.
  virtual void decode(const Head<S>& head, Jobs jobs) = 0;
};

// One worker's means of running batches. It is made, used and destroyed on that worker's thread.
class Lane {
 public:
  virtual ~Lane() = default;
  // Whether it returns or throws, it has stopped reading the jobs' frames.
  virtual void run(Jobs jobs, int run_size) = 0;
  virtual bool replays_graphs() const = 0;
  virtual std::string graph_obstacle() const = 0;
};

template <Space S>
struct Stages {
  std::unique_ptr<Preprocessor<S>> preprocessor;
  std::unique_ptr<Runner<S>> runner;
  std::unique_ptr<Decoder<S>> decoder;
  HeadPlan head;

  void run(Jobs jobs, int run_size) const {
    traced("letterbox", [&] { preprocessor->fill(*runner, jobs); });
    const Outputs<S> outputs = traced("model", [&] { return runner->run(run_size); });
    traced("select", [&] { decoder->decode(head.bind(outputs), jobs); });
  }
};

}  // namespace gsttorch
