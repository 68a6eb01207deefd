#include "engine/inference/crop_view.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <numbers>
#include <numeric>
#include <utility>

#include "engine/core/object_geometry.hpp"

namespace gsttorch {
namespace {

// A point as x + iy, so that one product both scales and turns it.
using PlanePoint = std::complex<double>;
// The crop's top left corner, and then the others clockwise.
using CropCorners = std::array<PlanePoint, 4>;

constexpr float kLeastKeypointConfidence = 0.2F;
// A shape counts as long if one side is this many times the other. PaddleOCR turns its lines by the same rule.
constexpr double kLongShape = 1.5;

double cross_product(PlanePoint a, PlanePoint b) {
  return (std::conj(a) * b).imag();
}

// Alignment works on the picture as a viewer sees it: upright, and with square pixels.
Homography stored_to_displayed(const View& picture) {
  const auto [mirror_x, mirror_y, transpose] = picture.orientation;
  const auto aspect = static_cast<float>(picture.pixel_aspect);
  const Homography flipped = Homography::scaling(mirror_x ? -aspect : aspect, mirror_y ? -1 : 1);
  return transpose ? flipped.then({{0, 1, 0, 1, 0, 0, 0, 0, 1}}) : flipped;
}

template <std::size_t Count>
std::optional<std::array<PlanePoint, Count>> sure_keypoints(const Detection& object, const Homography& to_displayed) {
  if (object.keypoints.size() != Count) return std::nullopt;
  std::array<PlanePoint, Count> points;
  for (std::size_t i = 0; i < Count; ++i) {
    const auto [x, y] = to_displayed(object.keypoints[i].position);
    if (!std::isfinite(x + y) || !(object.keypoints[i].confidence >= kLeastKeypointConfidence)) return std::nullopt;
    points[i] = {x, y};
  }
  return points;
}

CropCorners rectangle_about(PlanePoint centre, PlanePoint half_across, PlanePoint half_down) {
  return {centre - half_across - half_down, centre + half_across - half_down, centre + half_across + half_down,
          centre - half_across + half_down};
}

// The least-squares similarity from the template to a face.
struct FaceFit {
  PlanePoint centre;     // Where the middle of the template lands.
  PlanePoint step;       // Where one of its pixels to the right leads.
  double explained = 0;  // The share of the points' variance that the template explains.
};

constexpr double kFaceTemplateSide = 112;

FaceFit fit_face_template(const std::array<PlanePoint, 5>& points) {
  // The eyes, the nose and the mouth's corners in ArcFace's crop. It counts from the centre of the first pixel.
  constexpr std::array<PlanePoint, 5> kTemplate{
      {{38.2946, 51.6963}, {73.5318, 51.5014}, {56.0252, 71.7366}, {41.5493, 92.3655}, {70.7299, 92.2041}}};
  constexpr PlanePoint kMiddle((kFaceTemplateSide - 1) / 2, (kFaceTemplateSide - 1) / 2);
  const PlanePoint template_mean = std::accumulate(kTemplate.begin(), kTemplate.end(), PlanePoint()) / 5.0;
  const PlanePoint mean = std::accumulate(points.begin(), points.end(), PlanePoint()) / 5.0;
  PlanePoint covariance;
  double template_variance = 0;
  double variance = 0;
  PlanePoint squares;  // It is as large as the variance if the points lie on one line.
  for (std::size_t i = 0; i < points.size(); ++i) {
    covariance += std::conj(kTemplate[i] - template_mean) * (points[i] - mean);
    template_variance += std::norm(kTemplate[i] - template_mean);
    variance += std::norm(points[i] - mean);
    squares += (points[i] - mean) * (points[i] - mean);
  }
  if (std::norm(covariance) == 0 || std::abs(squares) > 0.99 * variance) return {};
  // InsightFace minimises the error in the template, not in the frame.
  const PlanePoint step = variance / std::conj(covariance);
  return {mean + step * (kMiddle - template_mean), step, std::norm(covariance) / (template_variance * variance)};
}

std::optional<CropCorners> face_corners(std::array<PlanePoint, 5> points, const Box& box, Size input) {
  FaceFit fit = fit_face_template(points);
  // A filter may have mirrored the frame after the face was found.
  std::swap(points[0], points[1]);
  std::swap(points[3], points[4]);
  fit = std::ranges::max(fit, fit_face_template(points), {}, &FaceFit::explained);
  const double side_in_boxes = std::abs(fit.step) * kFaceTemplateSide / std::max(box.width(), box.height());
  if (fit.explained < 0.5 || side_in_boxes < 0.4 || side_in_boxes > 3) return std::nullopt;
  // The template for 96x112 is the same one with its sides cut off.
  const PlanePoint half = fit.step * (kFaceTemplateSide / 2);
  return rectangle_about(fit.centre, half * (static_cast<double>(input.width) / input.height), half * PlanePoint(0, 1));
}

// Detectors list the corners in different orders, so the edge that points most nearly to the right is taken as the top.
std::optional<CropCorners> flat_corners(CropCorners points, const Box& box) {
  const PlanePoint centre = std::accumulate(points.begin(), points.end(), PlanePoint()) / 4.0;
  std::ranges::sort(points, {}, [&](PlanePoint point) { return std::arg(point - centre); });
  const auto edge = [&](std::size_t i) { return points[(i + 1) % 4] - points[i % 4]; };
  const double area = cross_product(points[2] - points[0], points[3] - points[1]) / 2;
  if (area < box.area() / 5 || area > box.area() * 3) return std::nullopt;
  // An edge that is steep but short, as in a plate seen from the side, must not be taken for the top.
  const auto rightwards = [&](std::size_t i) { return (edge(i) - edge(i + 2)).real(); };
  std::size_t top = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    // Each corner must be convex, and far from flat. In a parallelogram this product is the area.
    if (cross_product(edge(i), edge(i + 1)) < area / 3) return std::nullopt;
    if (rightwards(i) > rightwards(top)) top = i;
  }
  std::ranges::rotate(points, points.begin() + static_cast<std::ptrdiff_t>(top));
  return points;
}

std::optional<CropCorners> rotated_corners(const RotatedBox& box) {
  if (!std::isfinite(box.centre.x + box.centre.y + box.width + box.height + box.angle) ||
      std::min(box.width, box.height) <= 0)
    return std::nullopt;
  // A half turn gives the same box, and the smaller turn is less often upside down.
  const PlanePoint across = std::polar(0.5, std::remainder(double{box.angle}, std::numbers::pi));
  return rectangle_about({box.centre.x, box.centre.y}, across * double{box.width}, across * PlanePoint(0, box.height));
}

double width_of(const CropCorners& corners) {
  return (std::abs(corners[1] - corners[0]) + std::abs(corners[2] - corners[3])) / 2;
}

double height_of(const CropCorners& corners) {
  return (std::abs(corners[3] - corners[0]) + std::abs(corners[2] - corners[1])) / 2;
}

// A long crop gets the quarter turn that lays it along a long input, as for a line of text or a person.
CropCorners along_input(CropCorners corners, Size input) {
  const double shape = width_of(corners) / height_of(corners);
  const double wanted = static_cast<double>(input.width) / input.height;
  const bool lies_across = std::min(shape, 1 / wanted) >= kLongShape || std::min(1 / shape, wanted) >= kLongShape;
  if (lies_across) std::ranges::rotate(corners, corners.begin() + ((corners[2] - corners[1]).real() > 0 ? 1 : 3));
  return corners;
}

std::optional<CropCorners> aligned_corners(const Detection& object, const Homography& to_displayed,
                                           const CropStyle& style) {
  const Box box = to_displayed(object.box);
  std::optional<CropCorners> corners;
  if (const auto points = sure_keypoints<5>(object, to_displayed); points && style.output != OutputKind::text)
    corners = face_corners(*points, box, style.input);
  if (corners) return corners;
  if (const auto points = sure_keypoints<4>(object, to_displayed)) corners = flat_corners(*points, box);
  if (!corners && object.rotated) corners = rotated_corners(moved(*object.rotated, to_displayed));
  return corners ? std::optional(along_input(*corners, style.input)) : std::nullopt;
}

// The mapping that takes the unit square's corners to these, which must be convex.
Homography from_unit_square(const CropCorners& corners) {
  const PlanePoint skew = corners[0] - corners[1] + corners[2] - corners[3];
  const PlanePoint right = corners[1] - corners[2];
  const PlanePoint bottom = corners[3] - corners[2];
  const double depth_x = cross_product(skew, bottom) / cross_product(right, bottom);
  const double depth_y = cross_product(right, skew) / cross_product(right, bottom);
  const std::complex<float> across(corners[1] * (1 + depth_x) - corners[0]);
  const std::complex<float> down(corners[3] * (1 + depth_y) - corners[0]);
  const std::complex<float> origin(corners[0]);
  return {{across.real(), down.real(), origin.real(), across.imag(), down.imag(), origin.imag(),
           static_cast<float>(depth_x), static_cast<float>(depth_y), 1}};
}

Rect pixels_touched(const Box& box, const Rect& picture) {
  const Box inside = overlap_of(box, box_around(picture));
  if (!(inside.area() > 0)) return {};
  const auto left = static_cast<int>(std::floor(inside.left));
  const auto top = static_cast<int>(std::floor(inside.top));
  return {left, top, static_cast<int>(std::ceil(inside.right)) - left,
          static_cast<int>(std::ceil(inside.bottom)) - top};
}

std::optional<View> warped_view(const CropCorners& corners, const Homography& to_stored, View picture, float margin) {
  const Box square = Box{0, 0, 1, 1}.grown(margin, margin);
  const Homography square_to_frame = from_unit_square(corners).then(to_stored);
  // A wide margin around a steep plane may reach its horizon.
  const auto& matrix = square_to_frame.matrix;
  const float least_depth = 1 + std::min(matrix[6] * square.left, matrix[6] * square.right) +
                            std::min(matrix[7] * square.top, matrix[7] * square.bottom);
  const double width = width_of(corners) * square.width();
  const double height = height_of(corners) * square.height();
  if (!(least_depth > 0.1F) || std::min(width, height) < 1 || std::max(width, height) > 4 * kLargestFrameSide)
    return std::nullopt;
  const Size size{static_cast<int>(std::lround(width)), static_cast<int>(std::lround(height))};
  picture.warp = Warp{Homography::between(whole_box(size), square).then(square_to_frame), size};
  // Interpolation at the crop's edge reads the next pixel too.
  picture.area = pixels_touched(square_to_frame(square).grown(1, 1), picture.area);
  return picture.area.width > 0 ? std::optional(picture) : std::nullopt;
}

}  // namespace

std::optional<View> crop_view(const Detection& object, const View& picture, const CropStyle& style) {
  const Box& box = object.box;
  if (!std::isfinite(box.area()) || !(box.intersection_area(box_around(picture.area)) > 0)) return std::nullopt;
  if (style.align && (object.rotated || !object.keypoints.empty())) {
    const Homography to_displayed = stored_to_displayed(picture);
    const std::optional<CropCorners> corners = aligned_corners(object, to_displayed, style);
    if (auto view = corners ? warped_view(*corners, to_displayed.inverse(), picture, style.margin) : std::nullopt)
      return view;
  }
  const Box grown = box.grown(style.margin * box.width(), style.margin * box.height());
  View view = picture;
  view.area = intersection(rounded({.box = grown}, {picture.area.right(), picture.area.bottom()}), picture.area);
  if (view.area.width == 0 || view.area.height == 0) view.area = pixels_touched(grown, picture.area);
  return view;
}

}  // namespace gsttorch
