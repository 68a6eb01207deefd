#pragma once

#include <gst/video/video.h>

#include "engine/core/view.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch {

// The caps of every filter, in system memory and in CUDA memory.
CapsPtr supported_caps();

struct VideoFormat {
  // Throws Error.
  explicit VideoFormat(const GstCaps* caps);

  // Returns the stored size: that of the caps, or more if the buffer is cropped. Throws Error.
  Size size_of(GstBuffer* buffer) const;
  // Throws Error.
  View view_of(GstBuffer* buffer) const;

  GstVideoInfo info{};
  PixelFormat pixels;
  Orientation orientation;  // From the stream's tags.
};

// A buffer that stands for time with no picture.
inline bool is_gap(GstBuffer* buffer) {
  return GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP) && gst_buffer_get_size(buffer) == 0;
}

// Returns nothing if the tags give no orientation.
std::optional<Orientation> orientation_in(GstTagList* tags);

}  // namespace gsttorch
