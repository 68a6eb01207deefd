#pragma once

#include <cstdint>
#include <optional>

#include "engine/inference/session.hpp"
#include "gst/base/mapped_frame.hpp"

namespace gsttorch {

// Maps a buffer for reading, on demand. The buffer and the format must outlive it.
class BufferMapper final : public FrameMapper {
 public:
  // How the model got at the pixels. CUDA memory counts as system memory for a model on the CPU.
  enum class Route : std::uint8_t { system_memory, cuda_memory, foreign_cuda_memory };

  BufferMapper(GstBuffer* buffer, const VideoFormat& format) : buffer_(buffer), format_(format) {}

  std::optional<OnGpu> map_on_gpu(int gpu) override;
  HostFrame map_on_host() override;

  Route route() const { return route_; }

 private:
  GstBuffer* buffer_;
  const VideoFormat& format_;
  Route route_ = Route::system_memory;
  std::optional<MappedFrame<Space::device>> on_gpu_;
  std::optional<MappedFrame<Space::host>> on_host_;
};

}  // namespace gsttorch
