// Thresholding, ranking and NMS on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "cuda/select_boxes.hpp"
#include "engine/tasks/detect/select.hpp"

namespace gsttorch {

// Owns the buffers of cuda::select_boxes. It allocates only when it is made.
class GpuBoxSelector {
 public:
  GpuBoxSelector(const DetectionFormat& format, std::size_t max_batch, StreamHandle stream);

  void set_filter(std::size_t image, const BoxFilter& filter);
  // Enqueues the selection for the first `images` images.
  void start(const DetectionTables<Space::device>& tables, std::size_t images);
  // For kernels that are enqueued after that.
  cuda::Survivors survivors() const { return {scratch_.data(), format_.candidates, scratch_counts_.data()}; }
  // Waits for the stream.
  std::vector<SelectedBoxes> finish(std::size_t images) const;

 private:
  DetectionFormat format_;
  StreamHandle stream_;
  int capacity_;
  cuda::Mirror<BoxLimits> limits_;
  cuda::Mirror<std::uint8_t> wanted_;
  std::size_t uploaded_ = 0;  // The number of images, from the first, whose filters are already on the GPU.
  cuda::DeviceArray<Candidate> scratch_;
  cuda::DeviceArray<Candidate> ranked_;
  cuda::DeviceArray<cuda::BoxCounts> scratch_counts_;
  cuda::PinnedArray<Candidate> kept_;
  cuda::PinnedArray<cuda::BoxCounts> kept_counts_;
  cuda::Event done_;
};

}  // namespace gsttorch
