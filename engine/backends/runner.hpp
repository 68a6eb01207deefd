#pragma once

#include <string>

#include "engine/core/precision.hpp"
#include "engine/core/tensor.hpp"

namespace gsttorch {

// One thread's use of a model, with an input of its own, warmed up. A device runner works in the stream that it was
// given, and may return before that work is done.
template <Space S>
class Runner {
 public:
  virtual ~Runner() = default;

  // Room for the largest batch, channels interleaved. A host runner's is always fp32.
  virtual Pointer<void, S> input() const = 0;
  virtual Precision input_precision() const { return Precision::fp32; }

  // Runs the first `batch` images. The outputs are contiguous, and last until the next run.
  virtual Outputs<S> run(int batch) = 0;

  virtual bool replays_graphs() const { return false; }
  // Why it does not, if it was asked to.
  virtual std::string graph_obstacle() const { return {}; }
};

using HostRunner = Runner<Space::host>;
using DeviceRunner = Runner<Space::device>;

}  // namespace gsttorch
