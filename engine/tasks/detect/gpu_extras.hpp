// Reads the masks and keypoints of kept boxes on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cuda/gather_extras.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "engine/tasks/detect/select.hpp"

namespace gsttorch {

// Owns the buffers of cuda::gather_extras. It allocates only when it is made.
class GpuExtrasGatherer {
 public:
  // An image whose records take more than this many words needs further passes. It holds some 500 usual masks.
  static constexpr int kUsualCapacity = 128 * 1024;

  GpuExtrasGatherer(const ExtrasFormat& format, std::size_t max_batch, StreamHandle stream,
                    int capacity = kUsualCapacity);

  // Enqueues the first pass behind the selection, for the first most[i] boxes of image i.
  void start(const ExtrasTables<Space::device>& tables, const cuda::Survivors& survivors, std::span<const int> most);
  // Call it once the stream is done. It adds the records to each image's boxes, and runs any further passes.
  void finish(std::span<SelectedBoxes> images);

 private:
  void launch(std::size_t images) const;
  bool collect(std::size_t image, SelectedBoxes& selected) const;

  StreamHandle stream_;
  int capacity_;
  ExtrasTables<Space::device> tables_;
  cuda::Survivors survivors_;
  // The kernel reads and writes these over the bus, so only the bytes in use cross it.
  cuda::PinnedArray<cuda::ExtrasRequest> requests_;
  cuda::PinnedArray<std::uint32_t> records_;
  cuda::Event done_;
};

}  // namespace gsttorch
