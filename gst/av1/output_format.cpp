#include "gst/av1/output_format.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace gsttorch::av1 {
namespace {

// Grey gets neutral chroma, since GStreamer's grey formats have no 10 or 12 bits that others read.
GstVideoFormat pixel_format_for(const Dav1dPicture& picture) {
  using ByDepth = std::array<GstVideoFormat, 3>;
  ByDepth formats{GST_VIDEO_FORMAT_I420, GST_VIDEO_FORMAT_I420_10LE, GST_VIDEO_FORMAT_I420_12LE};
  if (picture.p.layout == DAV1D_PIXEL_LAYOUT_I422) {
    formats = {GST_VIDEO_FORMAT_Y42B, GST_VIDEO_FORMAT_I422_10LE, GST_VIDEO_FORMAT_I422_12LE};
  } else if (picture.p.layout == DAV1D_PIXEL_LAYOUT_I444 && picture.seq_hdr->mtrx == DAV1D_MC_IDENTITY) {
    formats = {GST_VIDEO_FORMAT_GBR, GST_VIDEO_FORMAT_GBR_10LE, GST_VIDEO_FORMAT_GBR_12LE};
  } else if (picture.p.layout == DAV1D_PIXEL_LAYOUT_I444) {
    formats = {GST_VIDEO_FORMAT_Y444, GST_VIDEO_FORMAT_Y444_10LE, GST_VIDEO_FORMAT_Y444_12LE};
  }
  return formats[(picture.p.bpc - 8) / 2];
}

}  // namespace

OutputFormat::OutputFormat(const Dav1dPicture& picture)
    : pixels(pixel_format_for(picture)),
      width(picture.p.w),
      height(picture.p.h),
      primaries(picture.seq_hdr->pri),
      transfer(picture.seq_hdr->trc),
      matrix(picture.seq_hdr->mtrx),
      chroma_site(picture.seq_hdr->chr),
      has_full_range(picture.seq_hdr->color_range != 0) {}

void OutputFormat::describe_colours(GstVideoInfo& info) const {
  GstVideoColorimetry& colours = info.colorimetry;
  colours.range = has_full_range ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235;
  if (primaries != DAV1D_COLOR_PRI_UNKNOWN) colours.primaries = gst_video_color_primaries_from_iso(primaries);
  if (transfer != DAV1D_TRC_UNKNOWN) colours.transfer = gst_video_transfer_function_from_iso(transfer);
  if (matrix != DAV1D_MC_UNKNOWN) colours.matrix = gst_video_color_matrix_from_iso(matrix);
  if (chroma_site == DAV1D_CHR_VERTICAL) info.chroma_site = GST_VIDEO_CHROMA_SITE_MPEG2;
  if (chroma_site == DAV1D_CHR_COLOCATED) info.chroma_site = GST_VIDEO_CHROMA_SITE_COSITED;
}

void copy_picture(const Dav1dPicture& picture, const GstVideoFrame& frame) {
  const bool is_deep = picture.p.bpc > 8;
  for (int plane = 0; plane < 3; ++plane) {
    const auto samples = static_cast<std::size_t>(GST_VIDEO_FRAME_COMP_WIDTH(&frame, plane));
    const bool is_stored = plane == 0 || picture.p.layout != DAV1D_PIXEL_LAYOUT_I400;
    for (std::ptrdiff_t y = 0; y < GST_VIDEO_FRAME_COMP_HEIGHT(&frame, plane); ++y) {
      guint8* row = static_cast<guint8*>(frame.data[plane]) + y * frame.info.stride[plane];
      if (is_stored) {
        const guint8* stored = static_cast<const guint8*>(picture.data[plane]) + y * picture.stride[std::min(plane, 1)];
        std::memcpy(row, stored, is_deep ? 2 * samples : samples);
      } else if (is_deep) {
        std::fill_n(reinterpret_cast<guint16*>(row), samples, static_cast<guint16>(1 << (picture.p.bpc - 1)));
      } else {
        std::memset(row, 128, samples);
      }
    }
  }
}

}  // namespace gsttorch::av1
