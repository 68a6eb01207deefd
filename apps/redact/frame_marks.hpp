// What redaction reads from a frame's pixels.
#pragma once

#include <gst/video/video.h>

#include <cstddef>

#include "apps/media/pixels/readable_frame.hpp"
#include "engine/render/redaction/camera_motion.hpp"

namespace gsttorch::app {

// Tells whether the second pass has the frame that the model saw in the first.
struct FrameMark {
  bool has_pixels_of(const FrameMark& other) const { return size == other.size && hash == other.hash; }

  GstClockTime time = 0;
  Size size;
  std::size_t hash = 0;
};

class FramePixels {
 public:
  explicit FramePixels(const VideoFrame& frame) : readable_(frame) {}

  Size size() const;
  FrameMark mark() const;
  Thumbnail thumbnail() const;

 private:
  ReadableFrame readable_;
  const GstVideoFrame& frame_ = readable_.pixels();
};

}  // namespace gsttorch::app
