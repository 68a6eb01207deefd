#pragma once

#include <utility>

#include "engine/labels/class_choice.hpp"
#include "engine/render/overlay/composer.hpp"
#include "gst/base/cuda_interop.hpp"
#include "gst/base/frame_interval.hpp"

namespace gsttorch {

// Draws a buffer's objects and zones in its own format and memory. One thread at a time.
class BoxPainter {
 public:
  explicit BoxPainter(GstElement* owner) : owner_(owner) {}

  void set_style(OverlayStyle style) { style_ = std::move(style); }
  // Trails and the places of labels do not outlast a seek or a file.
  void forget() { composer_ = {}; }

  // Whoever else holds the buffer or its memory never sees the drawing.
  BufferPtr paint(BufferPtr buffer, const VideoFormat& format, const ClassChoice& classes);

 private:
  GstElement* owner_;
  OverlayStyle style_;
  OverlayComposer composer_;
  FrameInterval interval_;
  std::unique_ptr<CudaBufferPainter> cuda_ = make_cuda_buffer_painter();
  bool warned_of_fonts_ = false;
};

}  // namespace gsttorch
