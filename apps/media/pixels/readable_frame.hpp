#pragma once

#include <gst/video/video.h>

#include "apps/media/frame_sink.hpp"

namespace gsttorch::app {

// Maps a frame for reading, or throws an Error. A frame in CUDA memory is downloaded.
class ReadableFrame {
 public:
  explicit ReadableFrame(const VideoFrame& frame);
  ~ReadableFrame() { gst_video_frame_unmap(&mapped_); }
  ReadableFrame(const ReadableFrame&) = delete;
  ReadableFrame& operator=(const ReadableFrame&) = delete;

  // It is described as progressive.
  const GstVideoFrame& pixels() const { return pixels_; }
  // With any padding that the decoder has added.
  const GstVideoInfo& stored_info() const { return mapped_.info; }
  bool has_two_fields() const { return GST_VIDEO_FRAME_IS_INTERLACED(&mapped_) && !is_one_field(); }
  bool has_top_field_first() const { return GST_VIDEO_FRAME_IS_TFF(&mapped_); }

 private:
  bool is_one_field() const { return mapped_.info.interlace_mode == GST_VIDEO_INTERLACE_MODE_ALTERNATE; }

  // The constructor fills in both.
  GstVideoFrame mapped_;
  GstVideoFrame pixels_;
};

}  // namespace gsttorch::app
