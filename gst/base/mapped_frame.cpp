#include "gst/base/mapped_frame.hpp"

#include <algorithm>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/core/view.hpp"

#if GSTTORCH_CUDA
#include <gst/cuda/gstcuda.h>
#endif

namespace gsttorch {
namespace {

GstMapFlags map_flags([[maybe_unused]] Space space, Access access) {
  int flags = GST_VIDEO_FRAME_MAP_FLAG_NO_REF;
  if (access != Access::overwrite) flags |= GST_MAP_READ;
  if (access != Access::read) flags |= GST_MAP_WRITE;
#if GSTTORCH_CUDA
  if (space == Space::device) flags |= GST_MAP_CUDA;
#endif
  return static_cast<GstMapFlags>(flags);  // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange)
}

// GStreamer does not check a video meta's strides and offsets. On a GPU, reading out of bounds ends all streams.
bool holds_plane(const GstVideoFrame& mapping, int plane, Size extent) {
  const GstMapInfo& memory = mapping.map[mapping.meta != nullptr ? plane : 0];
  const std::ptrdiff_t first = static_cast<const std::uint8_t*>(mapping.data[plane]) - memory.data;
  const std::ptrdiff_t last = first + std::ptrdiff_t{mapping.info.stride[plane]} * (extent.height - 1);
  return std::min(first, last) >= 0 && std::max(first, last) + extent.width <= static_cast<std::ptrdiff_t>(memory.size);
}

Error unreadable(GstBuffer* buffer, const GstVideoInfo& info) {
  return {Error::Kind::bad_frame,
          concat("Cannot map a buffer of ", gst_buffer_get_size(buffer), " bytes as ", info.width, 'x', info.height,
                 ' ', info.finfo->name, ". Check that the caps, and any video meta, describe the data.")};
}

}  // namespace

template <Space S>
MappedFrame<S>::MappedFrame(GstBuffer* buffer, const VideoFormat& format, Access access)
    : frame_{format.size_of(buffer), format.pixels} {
  if (gst_video_frame_map(&mapping_, &format.info, buffer, map_flags(S, access)) == FALSE) {
    throw unreadable(buffer, format.info);
  }
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    const Size extent = plane_extent(frame_.format, frame_.size, plane);
    if (extent.height == 0) continue;
    if (!holds_plane(mapping_, plane, extent)) {
      gst_video_frame_unmap(&mapping_);
      throw unreadable(buffer, format.info);
    }
    frame_.planes[plane] = {Pointer<std::uint8_t, S>(static_cast<std::uint8_t*>(mapping_.data[plane])),
                            mapping_.info.stride[plane]};
  }
}

template class MappedFrame<Space::host>;
template class MappedFrame<Space::device>;

}  // namespace gsttorch
