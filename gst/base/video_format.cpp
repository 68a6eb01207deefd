#include "gst/base/video_format.hpp"

#include <utility>

#include "engine/core/colour.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

Colourimetry colourimetry_of(const GstVideoInfo& info) {
  Colourimetry colours;
  GstVideoColorRange range = info.colorimetry.range;
  if (GST_VIDEO_INFO_IS_YUV(&info)) {
    colours.model = Colourimetry::Model::yuv;
    double red = 0;
    double blue = 0;
    if (gst_video_color_matrix_get_Kr_Kb(info.colorimetry.matrix, &red, &blue) != FALSE) {
      colours.red_share = red;
      colours.blue_share = blue;
    }
    if (range == GST_VIDEO_COLOR_RANGE_UNKNOWN) range = GST_VIDEO_COLOR_RANGE_16_235;
  }
  if (GST_VIDEO_INFO_IS_GRAY(&info)) colours.model = Colourimetry::Model::grey;
  std::array<gint, GST_VIDEO_MAX_COMPONENTS> zero{};
  std::array<gint, GST_VIDEO_MAX_COMPONENTS> span{};
  gst_video_color_range_offsets(range, info.finfo, zero.data(), span.data());
  for (int i = 0; i < 3; ++i) {
    const int source = GST_VIDEO_INFO_IS_GRAY(&info) ? 0 : i;
    colours.zero[i] = zero[source];
    colours.span[i] = span[source];
  }
  return colours;
}

PixelFormat pixel_format_of(const GstVideoInfo& info) {
  const GstVideoFormatInfo& format = *info.finfo;
  const bool cosited_across = (info.chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED) != 0;
  const bool cosited_down = (info.chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED) != 0;
  PixelFormat pixels;
  for (int i = 0; i < 3; ++i) {
    const int source = GST_VIDEO_INFO_IS_GRAY(&info) ? 0 : i;
    pixels.components[i] = {static_cast<int>(format.plane[source]),
                            static_cast<int>(format.poffset[source]),
                            format.pixel_stride[source],
                            {static_cast<int>(format.w_sub[source]), cosited_across},
                            {static_cast<int>(format.h_sub[source]), cosited_down}};
  }
  pixels.depth = static_cast<int>(format.depth[0]);
  pixels.sample_bytes = pixels.depth > 8 ? 2 : 1;
  // GStreamer's tables put P010's V one byte after its U, meaning one sample.
  Component& last = pixels.components[2];
  if (last.offset % pixels.sample_bytes != 0) last.offset *= pixels.sample_bytes;
  pixels.unused_low_bits = static_cast<int>(format.shift[0]);
  set_colourimetry(pixels, colourimetry_of(info));
  return pixels;
}

bool holds_fields(const GstVideoInfo& info) {
  return info.interlace_mode == GST_VIDEO_INTERLACE_MODE_ALTERNATE;
}

// An empty crop means that the frame is not cropped.
const GstVideoCropMeta* crop_of(GstBuffer* buffer) {
  const GstVideoCropMeta* crop = gst_buffer_get_video_crop_meta(buffer);
  return crop != nullptr && crop->width > 0 && crop->height > 0 ? crop : nullptr;
}

}  // namespace

CapsPtr supported_caps() {
  const std::string fields = concat(
      ", format = (string) { NV12, I420, RGB, BGR, RGBx, BGRx, xRGB, xBGR, RGBA, BGRA, ARGB, ABGR, YV12, NV21, Y42B, "
      "NV16, YUY2, UYVY, YVYU, Y444, NV24, GBR, P010_10LE, P012_LE, P016_LE, I420_10LE, I420_12LE, I422_10LE, "
      "Y444_10LE, Y444_16LE, GRAY8, GRAY16_LE }, width = (int) [ 1, ",
      kLargestFrameSide, " ], height = (int) [ 1, ", kLargestFrameSide, " ], framerate = " GST_VIDEO_FPS_RANGE);
  const std::string caps = concat("video/x-raw", fields, "; video/x-raw(memory:CUDAMemory)", fields,
                                  "; video/x-raw(format:Interlaced)", fields, ", interlace-mode = (string) alternate");
  return CapsPtr(gst_caps_from_string(caps.c_str()));
}

VideoFormat::VideoFormat(const GstCaps* caps) {
  if (gst_video_info_from_caps(&info, caps) == FALSE) {
    throw Error(Error::Kind::bad_frame, "The caps do not describe raw video. Put a decoder before this element.");
  }
  pixels = pixel_format_of(info);
}

Size VideoFormat::size_of(GstBuffer* buffer) const {
  Size size{info.width, info.height};
  if (const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer)) {
    if (meta->format != info.finfo->format || std::cmp_less(meta->width, size.width) ||
        std::cmp_less(meta->height, size.height) ||
        std::cmp_greater(std::max(meta->width, meta->height), kLargestFrameSide)) {
      throw Error(Error::Kind::bad_frame, concat("A buffer's video meta says ", meta->width, 'x', meta->height, ' ',
                                                 gst_video_format_to_string(meta->format), ", and the caps ",
                                                 to_string(size), ' ', info.finfo->name, ". Make them agree."));
    }
    // Without a crop, rows past those of the caps are a decoder's padding.
    if (crop_of(buffer) != nullptr) size = {static_cast<int>(meta->width), static_cast<int>(meta->height)};
  }
  if (holds_fields(info)) size.height = (size.height + 1) / 2;
  return size;
}

View VideoFormat::view_of(GstBuffer* buffer) const {
  View view = whole(size_of(buffer));
  view.orientation = orientation;
  if (info.par_n > 0 && info.par_d > 0) view.pixel_aspect = static_cast<double>(info.par_n) / info.par_d;
  if (holds_fields(info)) view.pixel_aspect /= 2;
  if (const GstVideoCropMeta* crop = crop_of(buffer)) {
    const auto side = [](guint pixels) { return static_cast<int>(std::min<guint>(pixels, kLargestFrameSide)); };
    view.area = intersection(view.area, {side(crop->x), side(crop->y), side(crop->width), side(crop->height)});
    if (view.area.width == 0 || view.area.height == 0) {
      throw Error(Error::Kind::bad_frame,
                  "A buffer's crop meta lies outside its picture. Check the element that crops.");
    }
  }
  return view;
}

std::optional<Orientation> orientation_in(GstTagList* tags) {
  // In the order of GstVideoOrientationMethod.
  constexpr std::array<Orientation, 8> kMethods{{{false, false, false},
                                                 {false, true, true},
                                                 {true, true, false},
                                                 {true, false, true},
                                                 {true, false, false},
                                                 {false, true, false},
                                                 {false, false, true},
                                                 {true, true, true}}};
  GstVideoOrientationMethod method = GST_VIDEO_ORIENTATION_IDENTITY;
  if (gst_video_orientation_from_tag(tags, &method) == FALSE) return std::nullopt;
  return kMethods.at(method);
}

}  // namespace gsttorch
