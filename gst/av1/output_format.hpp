// Converts dav1d's pictures to GStreamer's formats.
#pragma once

#include <dav1d/dav1d.h>
#include <gst/video/video.h>

namespace gsttorch::av1 {

inline constexpr const char* kOutputCaps = GST_VIDEO_CAPS_MAKE(
    "{ I420, Y42B, Y444, GBR, I420_10LE, I422_10LE, Y444_10LE, GBR_10LE, I420_12LE, I422_12LE, Y444_12LE, GBR_12LE }");

// The fields of the output caps that come from the bitstream.
struct OutputFormat {
  explicit OutputFormat(const Dav1dPicture& picture);
  bool operator==(const OutputFormat&) const = default;

  // `info` keeps the container's values where the bitstream specifies none.
  void describe_colours(GstVideoInfo& info) const;

  GstVideoFormat pixels;
  int width;
  int height;
  Dav1dColorPrimaries primaries;
  Dav1dTransferCharacteristics transfer;
  Dav1dMatrixCoefficients matrix;
  Dav1dChromaSamplePosition chroma_site;
  bool has_full_range;
};

void copy_picture(const Dav1dPicture& picture, const GstVideoFrame& frame);

}  // namespace gsttorch::av1
