#pragma once

#include "gst/base/video_format.hpp"

namespace gsttorch {

enum class Access : std::uint8_t { read, modify, overwrite };

// Maps a buffer's pixels while it exists. It holds no reference, so the buffer must outlive it. A device mapping needs
// CUDA memory, and does not wait for its producer. A host mapping of CUDA memory downloads it.
template <Space S>
class MappedFrame {
 public:
  // Throws Error.
  MappedFrame(GstBuffer* buffer, const VideoFormat& format, Access access);
  ~MappedFrame() { gst_video_frame_unmap(&mapping_); }
  MappedFrame(const MappedFrame&) = delete;
  MappedFrame& operator=(const MappedFrame&) = delete;

  const Frame<S>& frame() const { return frame_; }
  const GstVideoInfo& info() const { return mapping_.info; }

 private:
  GstVideoFrame mapping_;  // Filled in by the constructor.
  Frame<S> frame_;
};

}  // namespace gsttorch
