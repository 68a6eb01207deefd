// YuNet, the face detector of libfacedetection and OpenCV. Both of its generations score a face by the geometric mean
// of two probabilities.
#include "engine/tasks/detect/anchors.hpp"
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

// For each of three grids: a class and an objectness [batch, cells, 1], a box [batch, cells, 4] in cells from the
// cell's corner, and five landmarks.
std::optional<HeadMatch> find_anchor_free_yunet(const ProbeOutputs& probe) {
  if (probe.outputs.size() != 12) return std::nullopt;
  const std::vector<AnchorGrid> grids{{8, {8}}, {16, {16}}, {32, {32}}};
  std::vector<int> classes;
  std::vector<int> objects;
  std::vector<int> boxes;
  std::vector<int> landmarks;
  for (const AnchorGrid& grid : grids) {
    const std::int64_t cells = anchors_of({grid}, probe.input, 0).count();
    const std::vector<int> scores = outputs_shaped(probe, cells, 1);
    const std::vector<int> offsets = outputs_shaped(probe, cells, 4);
    const std::vector<int> points = outputs_shaped(probe, cells, 10);
    if (scores.size() != 2 || offsets.size() != 1 || points.size() != 1) return std::nullopt;
    for (const int position : scores) {
      if (!Matrix(probe, position).holds_probabilities(0, 1)) return std::nullopt;
    }
    classes.insert(classes.end(), scores[0]);
    objects.insert(objects.end(), scores[1]);
    boxes.insert(boxes.end(), offsets[0]);
    landmarks.insert(landmarks.end(), points[0]);
  }
  const auto decode = [=, anchors = anchors_of(grids, probe.input, 0)](std::span<const tracing::Value> outputs) {
    return tracing::Values{boxes_from_offsets(stacked_rows(outputs, boxes), anchors, {1, 1, 1}),
                           geometric_mean(stacked_rows(outputs, classes), stacked_rows(outputs, objects)),
                           points_from_offsets(stacked_rows(outputs, landmarks), anchors, 1)};
  };
  return HeadMatch{decode, read_centres_and_scores, LayoutMatch::Fit::typical};
}

// Its first layer rounds the input's size up, and its pools round down.
Anchors first_yunet_anchors(Size input) {
  Anchors anchors;
  for (const auto& [stride, sides] : ultraface_grids()) {
    const Size cells{(input.width + 1) / stride, (input.height + 1) / stride};
    anchors.add(cells, static_cast<float>(stride), static_cast<float>(stride), 0.5F, sides);
  }
  return anchors;
}

// A plate's corners are all of the five landmarks but the third.
tracing::Value landmark_offsets(const tracing::Value& loc, bool of_plates) {
  if (!of_plates) return columns_of(loc, 4, 14);
  return tracing::call("aten::cat", {tracing::Values{columns_of(loc, 4, 8), columns_of(loc, 10, 14)}, 2});
}

tracing::Value box_around_corners(const tracing::Value& loc, const Anchors& anchors) {
  using tracing::call;
  tracing::Value low = columns_of(loc, 4, 6);
  tracing::Value high = low;
  for (const int column : {6, 10, 12}) {
    low = call("aten::minimum", {low, columns_of(loc, column, column + 2)});
    high = call("aten::maximum", {high, columns_of(loc, column, column + 2)});
  }
  const auto in_pixels = [&](const tracing::Value& offsets) {
    const tracing::Value moves = call("aten::mul.Tensor", {offsets, pairs_of(anchors.sizes, 0.1F, 0.1F)});
    return call("aten::add.Tensor", {moves, pairs_of(anchors.centres)});
  };
  return call("aten::cat", {tracing::Values{in_pixels(low), in_pixels(high)}, 2});
}

// Until 2022: loc [batch, anchors, 14] with the offsets of a box and five landmarks, conf [batch, anchors, 2] with the
// background first, and iou [batch, anchors, 1].
std::optional<HeadMatch> find_first_yunet(const ProbeOutputs& probe, bool finds_plates) {
  using enum LayoutMatch::Fit;
  const Anchors anchors = first_yunet_anchors(probe.input);
  const std::vector<int> loc = outputs_shaped(probe, anchors.count(), 14);
  const std::vector<int> conf = outputs_shaped(probe, anchors.count(), 2);
  const std::vector<int> iou = outputs_shaped(probe, anchors.count(), 1);
  if (loc.empty() || conf.empty() || iou.empty() || !Matrix(probe, conf[0]).holds_probabilities(0, 2))
    return std::nullopt;
  const auto decode = [=](std::span<const tracing::Value> outputs) {
    // OpenCV, for which these files were made, scales a face's width by the variance of the centre.
    const tracing::Value boxes = finds_plates ? box_around_corners(outputs[loc[0]], anchors)
                                              : boxes_from_offsets(outputs[loc[0]], anchors, {.width = 0.1F});
    return tracing::Values{boxes, geometric_mean(columns_of(outputs[conf[0]], 1, 2), outputs[iou[0]]),
                           points_from_offsets(landmark_offsets(outputs[loc[0]], finds_plates), anchors, 0.1F)};
  };
  // OpenCV Zoo's detector of plates has the same outputs, at this size.
  const bool may_be_either = probe.input == Size{320, 240};
  if (finds_plates) return HeadMatch{decode, read_corners_and_scores, may_be_either ? plausible : possible};
  return HeadMatch{decode, read_centres_and_scores, may_be_either ? plausible : typical};
}

std::optional<HeadMatch> find_yunet(const ProbeOutputs& probe) {
  return probe.outputs.size() == 3 ? find_first_yunet(probe, false) : find_anchor_free_yunet(probe);
}

std::optional<HeadMatch> find_lpd_yunet(const ProbeOutputs& probe) {
  return probe.outputs.size() == 3 ? find_first_yunet(probe, true) : std::nullopt;
}

}  // namespace

constexpr Layout kYuNet{
    .name = "yunet",
    .preprocessing = {Resize::letterbox_top_left, {.deviation = {1, 1, 1}, .padding = 0, .bgr = true}},
    .find_head = find_yunet,
    .label = "face",
    .iou_threshold = 0.3F};

constexpr Layout kLpdYuNet{.name = "lpd-yunet",
                           .preprocessing = {Resize::stretch, {.deviation = {1, 1, 1}, .bgr = true}},
                           .find_head = find_lpd_yunet,
                           .label = "license_plate",
                           .iou_threshold = 0.3F};

}  // namespace gsttorch
