#include "engine/inference/frame_uploader.hpp"

#include <algorithm>
#include <cstring>

#include "engine/core/view.hpp"

namespace gsttorch {

std::shared_ptr<FrameUploader::StagingBuffer> FrameUploader::lease(std::size_t bytes) {
  std::unique_ptr<StagingBuffer> staging;
  {
    const std::scoped_lock lock(mutex_);
    // The smallest that is large enough, or else the largest, to be grown.
    const auto misfit = [&](const std::unique_ptr<StagingBuffer>& idle) {
      const std::size_t size = idle->bytes.host.size();
      return size >= bytes ? std::pair(0, size - bytes) : std::pair(1, bytes - size);
    };
    if (const auto best = std::ranges::min_element(idle_, {}, misfit); best != idle_.end()) {
      staging = std::move(*best);
      idle_.erase(best);
    }
  }
  if (!staging) staging = std::make_unique<StagingBuffer>();
  if (staging->bytes.host.size() < bytes) {
    staging->bytes = {};
    staging->bytes.host = cuda::PinnedArray<std::uint8_t>(bytes);
  }
  if (staging->bytes.device.size() == 0) {
    try {
      staging->bytes.device = cuda::DeviceArray<std::uint8_t>(staging->bytes.host.size());
    } catch (const cuda::OutOfMemory&) {  // NOLINT(bugprone-empty-catch): the kernel will read across the bus.
    }
  }
  return {staging.release(), [this](StagingBuffer* returned) {
            const std::scoped_lock lock(mutex_);
            idle_.emplace_back(returned);
          }};
}

JobSource FrameUploader::upload(const HostFrame& frame) {
  std::array<Size, kMaxPlanes> extents{};
  std::size_t bytes = 0;
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    extents[plane] = plane_extent(frame.format, frame.size, plane);
    bytes += static_cast<std::size_t>(extents[plane].width) * extents[plane].height;
  }
  const std::shared_ptr<StagingBuffer> staging = lease(bytes);

  const bool has_room = staging->bytes.device.size() > 0;
  const DevicePointer<std::uint8_t> start = has_room ? staging->bytes.device.data() : staging->bytes.host.mapped();
  DeviceFrame uploaded{frame.size, frame.format};
  std::ptrdiff_t offset = 0;
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    const auto [row_bytes, rows] = extents[plane];
    const auto& [source, stride] = frame.planes[plane];
    uploaded.planes[plane] = {start + offset, row_bytes};
    for (int row = 0; row < rows; ++row, offset += row_bytes) {
      std::memcpy(staging->bytes.host.data().get() + offset, source.get() + row * stride, row_bytes);
    }
  }
  if (has_room) staging->bytes.upload(bytes, stream_.get());
  staging->ready.record(stream_.get());
  return {uploaded, staging->ready.get(), staging};
}

JobSource FrameUploader::borrow(const DeviceFrame& frame, StreamHandle producer) {
  const std::shared_ptr<StagingBuffer> staging = lease(0);
  staging->ready.record(producer);
  return {frame, staging->ready.get(), staging};
}

}  // namespace gsttorch
