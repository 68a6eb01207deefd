#pragma once

#include <functional>
#include <map>
#include <span>

#include "cuda/runtime.hpp"
#include "engine/backends/runner.hpp"

namespace gsttorch {

// A stream in which work runs or is captured as a CUDA graph. This base class serves work that needs nothing but CUDA.
class StreamContext {
 public:
  explicit StreamContext(StreamHandle stream) : stream_(stream) {}
  virtual ~StreamContext() = default;

  StreamHandle stream() const { return stream_; }
  virtual void perform(const std::function<void()>& work) { work(); }
  virtual cuda::Graph record(const std::function<void()>& work);

 private:
  StreamHandle stream_;
};

// Replays a CUDA graph for each batch size, where it can.
class GraphRunner : public DeviceRunner {
 public:
  Outputs<Space::device> run(int batch) final;
  bool replays_graphs() const final { return !recordings_.empty(); }
  std::string graph_obstacle() const final { return graph_obstacle_; }

 protected:
  explicit GraphRunner(std::unique_ptr<StreamContext> stream_context) : stream_context_(std::move(stream_context)) {}

  StreamContext& stream_context() const { return *stream_context_; }
  // The derived constructor calls this last.
  void warm_up(std::span<const int> sizes, bool graphs);

 private:
  struct Recording {
    cuda::Graph graph;
    Outputs<Space::device> outputs;
  };

  // The outputs stay where they are until it is next called for the same size.
  virtual Outputs<Space::device> launch(int batch) = 0;
  bool record(int size);

  std::unique_ptr<StreamContext> stream_context_;
  std::map<int, Recording> recordings_;
  std::string graph_obstacle_;
};

}  // namespace gsttorch
