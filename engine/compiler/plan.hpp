// A network as a list of steps on fixed places in memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/compiler/backend.hpp"
#include "engine/compiler/view.hpp"

namespace gsttorch::plan {

// An operation that does work. Inputs, constants, views and concatenations have no step.
struct Step {
  Operation operation;
  std::vector<View> inputs;
  View output;  // A FallbackSubgraph has none.
};

struct Buffer {
  std::int64_t bytes = 0;
  Weights constant;         // If set, these are its values, in fp32.
  std::int64_t offset = 0;  // In the arena, unless it is constant or the input.
};

inline constexpr int kInputBuffer = 0;

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<View> outputs;  // Contiguous, in fp32.
  std::int64_t arena_bytes = 0;
};

// Gives each value a view that suits the back end's kernels, so that as few values as possible are copied.
Plan lay_out(const Graph& graph, const KernelBackend& backend);

// Gives each buffer its offset. Buffers that are never needed at the same time share memory.
void share_memory(Plan& plan);

// Does all that follows lowering: fusion, layout and memory planning.
Plan compile(Graph graph, const KernelBackend& backend);

// Whether the view is the whole input as it arrives, three values to a pixel.
bool is_packed_pictures(const View& view);

// A view, and the address of its first value.
struct Bound {
  void* data = nullptr;
  View view;
};

// Runs what a plan leaves to LibTorch, for one thread at a time. It works in LibTorch's current stream. Throws Error.
class FallbackRunner {
 public:
  virtual ~FallbackRunner() = default;
  virtual void run(int index, std::span<const Bound> inputs) = 0;
  virtual void fetch(const Fetch& source, const Bound& into) = 0;
  // Frees the results, after the plan's last step.
  virtual void release() = 0;
  // Shares the code but not the results, for another thread.
  virtual std::unique_ptr<FallbackRunner> copy() const = 0;
};

}  // namespace gsttorch::plan
