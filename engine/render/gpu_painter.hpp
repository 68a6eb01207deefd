#pragma once

#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "engine/render/drawing.hpp"

namespace gsttorch {

// Paints frames in GPU memory. It belongs to the context that is current when it is made, which must also be
// current when it is used and destroyed. One thread at a time.
class GpuPainter {
 public:
  // Waits for the producer's work on `source`, copies that to `target` if the two differ, and paints `target`.
  // All of it is done on return.
  void paint(const DeviceFrame& source, StreamHandle producer, const DeviceFrame& target, const Drawing& drawing);

 private:
  // Urgent, so that a few microseconds of drawing do not queue behind a whole batch of inference.
  cuda::Stream stream_{cuda::Stream::Priority::urgent};
  cuda::Event event_;
  cuda::Mirror<std::uint8_t> staged_{std::size_t{1} << 20};  // All of a drawing's arrays, so that one copy takes them.
  cuda::DeviceArray<TileColours> colours_{256};
};

}  // namespace gsttorch
