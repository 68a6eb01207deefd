#include "apps/media/pixels/frame_converter.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "apps/media/pixels/readable_frame.hpp"
#include "apps/media/pixels/tone_map.hpp"
#include "engine/core/error.hpp"

namespace gsttorch::app {
namespace {

GstVideoInfo reformatted(const GstVideoInfo& source, GstVideoFormat format) {
  GstVideoInfo info = video_info(format, {source.width, source.height});
  info.par_n = source.par_n;
  info.par_d = source.par_d;
  if (GST_VIDEO_INFO_IS_RGB(&info)) return info;
  gst_video_colorimetry_from_string(&info.colorimetry, GST_VIDEO_COLORIMETRY_BT709);
  if (GST_VIDEO_INFO_IS_YUV(&source)) info.chroma_site = source.chroma_site;
  const GstVideoColorimetry& stated = source.colorimetry;
  if (!GST_VIDEO_INFO_IS_RGB(&source)) {
    info.colorimetry.matrix = stated.matrix;
    if (stated.range != GST_VIDEO_COLOR_RANGE_UNKNOWN) info.colorimetry.range = stated.range;
  }
  if (is_hdr(source)) info.colorimetry.matrix = GST_VIDEO_COLOR_MATRIX_BT2020;
  if (stated.transfer != GST_VIDEO_TRANSFER_UNKNOWN) info.colorimetry.transfer = stated.transfer;
  if (stated.primaries != GST_VIDEO_COLOR_PRIMARIES_UNKNOWN) info.colorimetry.primaries = stated.primaries;
  return info;
}

// GStreamer's converter changes the range only if it also changes the matrix.
Image in_limited_range(Image image) {
  if (image.info().colorimetry.range != GST_VIDEO_COLOR_RANGE_0_255) return image;
  GstVideoInfo info = image.info();
  info.colorimetry.range = GST_VIDEO_COLOR_RANGE_16_235;
  Image limited(info);
  for (int index = 0; index < image.planes(); ++index) {
    std::array<std::uint8_t, 256> table{};
    for (int value = 0; value < 256; ++value) {
      table.at(value) = static_cast<std::uint8_t>(
          std::lround(index == 0 ? 16 + value * 219.0 / 255 : 128 + (value - 128) * 224.0 / 255));
    }
    const Plane from = image.plane(index);
    const Plane to = limited.plane(index);
    for (int y = 0; y < from.size.height; ++y) {
      std::transform(from.row(y), from.at(from.size.width, y), to.row(y),
                     [&](std::uint8_t value) { return table[value]; });
    }
  }
  return limited;
}

// Each sample of the second field becomes the median of itself and the first field's samples above and below it. That
// removes the combing and keeps most still detail. It needs no other frame, so the timing stays as it is.
void deinterlace(const Image& image, bool is_top_field_first) {
  for (int index = 0; index < image.planes(); ++index) {
    const Plane plane = image.plane(index);
    if (plane.size.height < 2) continue;
    for (int y = is_top_field_first ? 1 : 0; y < plane.size.height; y += 2) {
      const std::uint8_t* above = plane.row(y > 0 ? y - 1 : y + 1);
      const std::uint8_t* below = plane.row(y + 1 < plane.size.height ? y + 1 : y - 1);
      std::uint8_t* row = plane.row(y);
      for (int x = 0; x < plane.size.width; ++x) {
        row[x] = std::clamp(row[x], std::min(above[x], below[x]), std::max(above[x], below[x]));
      }
    }
  }
}

Image converted(Resampler& resampler, const GstVideoFrame& source, GstVideoFormat format) {
  return resampler.run(source, reformatted(source.info, format), {0, 0, source.info.width, source.info.height});
}

Image plain_yuv(Resampler& resampler, const ReadableFrame& source) {
  const GstVideoFrame& pixels = source.pixels();
  Image image = is_hdr(pixels.info) ? tone_mapped(converted(resampler, pixels, GST_VIDEO_FORMAT_I420_10LE))
                                    : in_limited_range(converted(resampler, pixels, GST_VIDEO_FORMAT_I420));
  if (source.has_two_fields()) deinterlace(image, source.has_top_field_first());
  return image;
}

}  // namespace

Image Resampler::run(const GstVideoFrame& source, const GstVideoInfo& target, const Rect& area) {
  if (!converter_ || gst_video_info_is_equal(&source.info, &source_) == FALSE ||
      gst_video_info_is_equal(&target, &target_) == FALSE || area != area_) {
    source_ = source.info;
    target_ = target;
    area_ = area;
    // clang-format off
    converter_.reset(gst_video_converter_new(&source_, &target_, gst_structure_new("options",
        GST_VIDEO_CONVERTER_OPT_DEST_X, G_TYPE_INT, area.x,
        GST_VIDEO_CONVERTER_OPT_DEST_Y, G_TYPE_INT, area.y,
        GST_VIDEO_CONVERTER_OPT_DEST_WIDTH, G_TYPE_INT, area.width,
        GST_VIDEO_CONVERTER_OPT_DEST_HEIGHT, G_TYPE_INT, area.height,
        nullptr)));
    // clang-format on
    if (!converter_) throw Error(Error::Kind::bad_frame, "Its pixel format cannot be converted. Convert it to H.264.");
  }
  Image image(target);
  GstVideoFrame result = image.frame();
  gst_video_converter_frame(converter_.get(), &source, &result);
  return image;
}

Image FrameConverter::to_yuv(const VideoFrame& frame) {
  return plain_yuv(to_yuv_, ReadableFrame(frame));
}

Image FrameConverter::to_rgb(const VideoFrame& frame) {
  const ReadableFrame source(frame);
  if (!is_hdr(source.pixels().info) && !source.has_two_fields()) {
    return converted(to_rgb_, source.pixels(), GST_VIDEO_FORMAT_RGB);
  }
  return converted(to_rgb_, plain_yuv(to_yuv_, source).frame(), GST_VIDEO_FORMAT_RGB);
}

}  // namespace gsttorch::app
