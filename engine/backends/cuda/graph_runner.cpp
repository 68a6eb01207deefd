#include "engine/backends/cuda/graph_runner.hpp"

#include "engine/backends/libtorch/backend.hpp"
#include "engine/core/error.hpp"

namespace gsttorch {

cuda::Graph StreamContext::record(const std::function<void()>& work) {
  cuda::Graph::begin_capture(stream_);
  try {
    perform(work);
  } catch (...) {
    cuda::Graph::abandon_capture(stream_);
    throw;
  }
  return cuda::Graph::end_capture(stream_);
}

Outputs<Space::device> GraphRunner::run(int batch) {
  if (const auto found = recordings_.find(batch); found != recordings_.end()) {
    found->second.graph.launch(stream_context_->stream());
    return found->second.outputs;
  }
  Outputs<Space::device> outputs;
  stream_context_->perform([&] { outputs = launch(batch); });
  return outputs;
}

void GraphRunner::warm_up(std::span<const int> sizes, bool graphs) {
  // Largest first, so that the smaller ones fit in its memory.
  const std::vector<int> descending(sizes.rbegin(), sizes.rend());
  for (std::size_t i = 0; graphs && i < descending.size(); ++i) {
    run(descending[i]);  // Libraries choose and load kernels on a first run, which cannot be recorded.
    graphs = record(descending[i]);
  }
  if (!graphs) recordings_.clear();
  // A first replay uploads the graph, and a first plain run fills LibTorch's cache of memory.
  for (const int size : descending) run(size);
  cuda::Event().drain(stream_context_->stream());
}

bool GraphRunner::record(int size) {
  // Another thread spoils a capture if it waits for the whole device, as a decoder may when it starts.
  constexpr int kAttempts = 3;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    try {
      Outputs<Space::device> outputs;
      cuda::Graph graph = stream_context_->record([&] { outputs = launch(size); });
      recordings_.emplace(size, Recording{std::move(graph), std::move(outputs)});
      graph_obstacle_.clear();
      return true;
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::device) throw;
      graph_obstacle_ = cause_of(std::runtime_error(error.detail()));
    } catch (const cuda::OutOfMemory&) {
      throw;
    } catch (const std::exception& problem) {
      graph_obstacle_ = cause_of(problem);
    }
  }
  return false;
}

}  // namespace gsttorch
