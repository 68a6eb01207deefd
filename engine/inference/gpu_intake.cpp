#include "engine/inference/gpu_intake.hpp"

#include <algorithm>
#include <cstring>

#include "engine/core/view.hpp"

namespace gsttorch {

std::shared_ptr<GpuIntake::Slot> GpuIntake::lease(std::size_t bytes) {
  std::unique_ptr<Slot> slot;
  {
    const std::scoped_lock lock(mutex_);
    // The smallest that is large enough, or else the largest, to be grown.
    const auto unfitness = [&](const std::unique_ptr<Slot>& idle) {
      const std::size_t size = idle->bytes.host.size();
      return size >= bytes ? std::pair(0, size - bytes) : std::pair(1, bytes - size);
    };
    if (const auto best = std::ranges::min_element(idle_, {}, unfitness); best != idle_.end()) {
      slot = std::move(*best);
      idle_.erase(best);
    }
  }
  if (!slot) slot = std::make_unique<Slot>();
  if (slot->bytes.host.size() < bytes) {
    slot->bytes = {};
    slot->bytes.host = cuda::PinnedArray<std::uint8_t>(bytes);
  }
  if (slot->bytes.device.size() == 0) {
    try {
      slot->bytes.device = cuda::DeviceArray<std::uint8_t>(slot->bytes.host.size());
    } catch (const cuda::OutOfMemory&) {  // NOLINT(bugprone-empty-catch): the kernel will read across the bus.
    }
  }
  return {slot.release(), [this](Slot* returned) {
            const std::scoped_lock lock(mutex_);
            idle_.emplace_back(returned);
          }};
}

JobSource GpuIntake::upload(const HostFrame& frame) {
  std::array<Size, kMaxPlanes> extents{};
  std::size_t bytes = 0;
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    extents[plane] = plane_extent(frame.format, frame.size, plane);
    bytes += static_cast<std::size_t>(extents[plane].width) * extents[plane].height;
  }
  const std::shared_ptr<Slot> slot = lease(bytes);

  const bool has_room = slot->bytes.device.size() > 0;
  const DevicePointer<std::uint8_t> start = has_room ? slot->bytes.device.data() : slot->bytes.host.mapped();
  DeviceFrame uploaded{frame.size, frame.format};
  std::ptrdiff_t offset = 0;
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    const auto [row_bytes, rows] = extents[plane];
    const auto& [source, stride] = frame.planes[plane];
    uploaded.planes[plane] = {start + offset, row_bytes};
    for (int row = 0; row < rows; ++row, offset += row_bytes) {
      std::memcpy(slot->bytes.host.data().get() + offset, source.get() + row * stride, row_bytes);
    }
  }
  if (has_room) slot->bytes.upload(bytes, stream_.get());
  slot->ready.record(stream_.get());
  return {uploaded, slot->ready.get(), slot};
}

JobSource GpuIntake::follow(const DeviceFrame& frame, StreamHandle producer) {
  const std::shared_ptr<Slot> slot = lease(0);
  slot->ready.record(producer);
  return {frame, slot->ready.get(), slot};
}

}  // namespace gsttorch
