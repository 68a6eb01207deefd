// A network as a list of steps on fixed places in memory.
#pragma once

#include <span>

#include "engine/compiler/view.hpp"

namespace gsttorch::plan {

// Its operation is a FusedElementwise, Convolution, Pool, Reduce, FallbackSubgraph or Fetch.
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

// Gives each value a view, so that as few as possible are copied. With `least` at fp32, values that the graph has in
// fp16 are arranged as such, but stored in fp32.
Plan lay_out(const Graph& graph, Type least = Type::f16);

// Gives each buffer its offset. Buffers that are never needed at the same time share memory.
void share_memory(Plan& plan);

// All that follows lowering.
Plan compile(Graph graph, Type least = Type::f16);

// Whether a convolution reads the pictures as they come, three channels to a pixel.
bool is_stem(const Convolution& layer, const View& input);

// For each step, whether a GPU takes its pixels from last to first. A dense convolution begins where the last step to
// touch its input ended, since that part is still in the cache.
std::vector<bool> backward_steps(const Plan& plan);

// A view, and the address of its first value.
struct Bound {
  void* data = nullptr;
  View view;
};

// What a plan leaves to LibTorch, for one thread at a time. It works in LibTorch's current stream. Throws Error.
class FallbackRunner {
 public:
  virtual ~FallbackRunner() = default;
  virtual void run(int index, std::span<const Bound> inputs) = 0;
  virtual void fetch(int slot, const Bound& into) = 0;
  // After the plan's last step.
  virtual void release() = 0;
  // The same code, for another thread.
  virtual std::unique_ptr<FallbackRunner> copy() const = 0;
};

}  // namespace gsttorch::plan
