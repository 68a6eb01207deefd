#include "apps/media/pixels/readable_frame.hpp"

#include "engine/core/error.hpp"

namespace gsttorch::app {

ReadableFrame::ReadableFrame(const VideoFrame& frame) {
  GstVideoInfo info{};
  if (frame.caps == nullptr || gst_video_info_from_caps(&info, frame.caps) == FALSE ||
      gst_video_frame_map(&mapped_, &info, frame.buffer, GST_MAP_READ) == FALSE) {
    throw Error(Error::Kind::bad_frame, "A decoded frame cannot be read. Run with GST_DEBUG=2 to see why.");
  }
  pixels_ = mapped_;
  pixels_.flags = GST_VIDEO_FRAME_FLAG_NONE;
  pixels_.info.interlace_mode = GST_VIDEO_INTERLACE_MODE_PROGRESSIVE;
  pixels_.info.fps_n = 0;
  pixels_.info.fps_d = 1;
  // The video meta may count a decoder's padding.
  pixels_.info.width = info.width;
  pixels_.info.height = GST_VIDEO_INFO_FIELD_HEIGHT(&info);
  if (is_one_field())
    gst_util_fraction_multiply(info.par_n, info.par_d, 1, 2, &pixels_.info.par_n, &pixels_.info.par_d);
  GstVideoColorimetry& colours = pixels_.info.colorimetry;
  if (!GST_VIDEO_INFO_IS_RGB(&info) && colours.matrix <= GST_VIDEO_COLOR_MATRIX_RGB) {
    colours.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
  }
}

}  // namespace gsttorch::app
