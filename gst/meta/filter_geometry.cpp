#include "gst/meta/filter_geometry.hpp"

#include <gst/video/video.h>

namespace gsttorch {
namespace {

Size size_in(const GstVideoInfo& info) {
  return {info.width, info.height};
}

// Where a scaler puts the picture if it keeps the shown proportions.
Rect between_borders(const GstVideoInfo& from, const GstVideoInfo& to) {
  Rect all{0, 0, to.width, to.height};
  gint shown_n = 0;
  gint shown_d = 0;
  gint n = 0;
  gint d = 0;
  if (gst_util_fraction_multiply(from.width, from.height, from.par_n, from.par_d, &shown_n, &shown_d) == FALSE ||
      gst_util_fraction_multiply(shown_n, shown_d, to.par_d, to.par_n, &n, &d) == FALSE || n <= 0 || d <= 0) {
    return all;
  }
  const auto height = static_cast<int>(gst_util_uint64_scale_int(to.width, d, n));
  if (height <= to.height) return {0, (to.height - height) / 2, to.width, height};
  const auto width = static_cast<int>(gst_util_uint64_scale_int(to.height, n, d));
  return {(to.width - width) / 2, 0, width, to.height};
}

FrameTransform scaling_step(const GstVideoMetaTransform& scaling, std::optional<bool> adds_borders) {
  const Size input = size_in(*scaling.in_info);
  const Size output = size_in(*scaling.out_info);
  const Rect all{0, 0, output.width, output.height};
  const Rect fitted = between_borders(*scaling.in_info, *scaling.out_info);
  const bool bordered = fitted != all && adds_borders.value_or(false);
  FrameTransform step = FrameTransform::scaling(input, bordered ? fitted : all, output);
  // A pixel or two of border, from rounding a size, is within the rounding of any redacted area.
  step.known = adds_borders || all.width - fitted.width + all.height - fitted.height <= 2;
  return step;
}

#if GST_CHECK_VERSION(1, 28, 0)
bool is_matrix(GQuark type) {
  // By its name, so that this build also loads into an older GStreamer.
  static const GQuark matrix = g_quark_from_static_string("gst-video-matrix");
  return type == matrix;
}

Box box_of_rectangle(const GstVideoRectangle& area) {
  return box_around({area.x, area.y, area.w, area.h});
}

FrameTransform matrix_step(const GstVideoMetaTransformMatrix& move) {
  const auto& matrix = move.matrix;
  const Box source = box_of_rectangle(move.in_rectangle);
  const Box target = box_of_rectangle(move.out_rectangle);
  FrameTransform step = FrameTransform::identity(size_in(*move.out_info));
  step.input = size_in(*move.in_info);
  step.visible = overlap_of(step.visible, target);
  step.transposed = matrix[0][0] == 0;
  const int across = step.transposed ? 1 : 0;
  step.known = matrix[0][1 - across] == 0 && matrix[1][across] == 0 && matrix[2][0] == 0 && matrix[2][1] == 0 &&
               matrix[2][2] == 1;
  // The matrix moves the numbers of pixels, and we move their edges, which differ where it mirrors.
  const auto axis = [](float scale, float shift, float from, float to) {
    return FrameTransform::Axis{scale, shift - std::min(scale, 0.0F) - scale * from + to};
  };
  step.x = axis(matrix[0][across], matrix[0][2], step.transposed ? source.top : source.left, target.left);
  step.y = axis(matrix[1][1 - across], matrix[1][2], step.transposed ? source.left : source.top, target.top);
  if (step.known) step.visible = overlap_of(step.visible, step.map(source));
  return step;
}
#endif

}  // namespace

std::optional<FrameTransform> filter_transform(GQuark type, gpointer data, std::optional<bool> scaler_adds_borders) {
  if (GST_VIDEO_META_TRANSFORM_IS_SCALE(type)) {
    return scaling_step(*static_cast<const GstVideoMetaTransform*>(data), scaler_adds_borders);
  }
#if GST_CHECK_VERSION(1, 28, 0)
  if (is_matrix(type)) return matrix_step(*static_cast<const GstVideoMetaTransformMatrix*>(data));
#endif
  return std::nullopt;
}

std::optional<GstVideoMetaTransform> fallback_scaling([[maybe_unused]] GQuark type, [[maybe_unused]] gpointer data) {
#if GST_CHECK_VERSION(1, 28, 0)
  if (is_matrix(type)) {
    const auto* move = static_cast<const GstVideoMetaTransformMatrix*>(data);
    return GstVideoMetaTransform{const_cast<GstVideoInfo*>(move->in_info), const_cast<GstVideoInfo*>(move->out_info)};
  }
#endif
  return std::nullopt;
}

}  // namespace gsttorch
