#include "gst/base/inference/buffer_mapper.hpp"

#include "gst/base/cuda_interop.hpp"

namespace gsttorch {

std::optional<FrameMapper::OnGpu> BufferMapper::map_on_gpu(int gpu) {
  const std::optional<CudaResidence> residence = cuda_residence(buffer_, gpu);
  if (!residence) return std::nullopt;
  route_ = residence->in_our_context ? Route::cuda_memory : Route::foreign_cuda_memory;
  if (!residence->in_our_context) return std::nullopt;
  if (!on_gpu_) on_gpu_.emplace(buffer_, format_, Access::read);
  return OnGpu{on_gpu_->frame(), residence->producer};
}

HostFrame BufferMapper::map_on_host() {
  if (!on_host_) on_host_.emplace(buffer_, format_, Access::read);
  return on_host_->frame();
}

}  // namespace gsttorch
