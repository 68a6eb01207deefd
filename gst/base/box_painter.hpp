#pragma once

#include "engine/labels/class_choice.hpp"
#include "gst/base/cuda_interop.hpp"

namespace gsttorch {

// Draws a buffer's objects and zones in its own format and memory. One thread at a time.
class BoxPainter {
 public:
  explicit BoxPainter(GstElement* owner) : owner_(owner) {}

  // Whoever else holds the buffer or its memory never sees the drawing.
  BufferPtr paint(BufferPtr buffer, const VideoFormat& format, const ClassChoice& classes);

 private:
  GstElement* owner_;
  std::unique_ptr<CudaBufferPainter> cuda_ = make_cuda_buffer_painter();
  bool warned_of_fonts_ = false;
};

}  // namespace gsttorch
