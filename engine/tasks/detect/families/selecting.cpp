// Families share these forms of output, and differ in their preprocessing. So a fit is typical only where the names of
// the inputs and outputs are those of one family's exporter.
#include "engine/tasks/detect/families/selecting.hpp"

#include <algorithm>

#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/selected_rows.hpp"

namespace gsttorch {
namespace selecting {
namespace {

using enum LayoutMatch::Fit;

// Boxes, classes and scores all come out of TensorFlow as floats. TensorRT's plugins use the same names for any model.
bool is_from_tensorflow(const RowSources& sources, const ProbeOutputs& probe) {
  return has_output(probe, "detection_boxes") && has_output(probe, "detection_classes") &&
         probe.in_file_order[sources.classes.output].is_floating();
}

bool has_a_score_in_each_row(const RowSources& sources, const ProbeOutputs& probe) {
  const NamedOutput& rows = probe.in_file_order[sources.scores.output];
  for (std::size_t i = sources.scores.first; i < rows.values.size(); i += rows.shape.back()) {
    if (rows.values[i] <= 0) return false;
  }
  return true;
}

bool is_from_paddle(const ProbeOutputs& probe) {
  return has_input(probe, "scale_factor") || has_input(probe, "im_shape") || has_input(probe, "im_size");
}

// It ranks 300 queries, and has no NMS. So do DINO and its kin, which want ImageNet's normalisation. They have group
// norms between their backbone and their transformer, where RT-DETR has batch norms.
bool is_paddle_rtdetr(const RowSources& sources, const ProbeOutputs& probe) {
  return has_input(probe, "im_shape") && probe.in_file_order[sources.boxes.output].shape[1] == 300 &&
         has_a_score_in_each_row(sources, probe) && !probe.traits.has_group_norm;
}

// DAMO-YOLO's exporter writes the names of YOLOv6's.
bool is_from_damo_yolo(const ProbeOutputs& probe) {
  return probe.traits.is_like_damo_yolo && has_input(probe, "images") && has_output(probe, "det_boxes");
}

HeadMatch with_yolo_pixels(HeadMatch head, const ProbeOutputs& probe) {
  if (probe.traits.converts_bgr_bytes && has_input(probe, "images"))
    head.preprocessing = Preprocessing{.normalisation = {.deviation = {1, 1, 1}, .bgr = true}};
  return head;
}

std::optional<HeadMatch> find_separate_yolo_rows(const ProbeOutputs& probe) {
  std::optional<RowSources> sources = in_separate_outputs(probe);
  if (!sources) return std::nullopt;
  const auto rows = static_cast<int>(probe.in_file_order[sources->boxes.output].shape[1]);
  // YOLOv6 and YOLOv7, then the usual TensorRT export of YOLOv8.
  const bool has_yolo_nms =
      has_input(probe, "images") && has_output(probe, "num_dets") &&
      (has_output(probe, "det_boxes") || has_output(probe, "bboxes") || probe.traits.is_like_ultralytics);
  const bool is_yolo_nas = has_output(probe, "graph2_pred_boxes") ||
                           (has_output(probe, "num_predictions") && has_output(probe, "pred_boxes"));
  const bool is_known = has_yolo_nms || is_yolo_nas || (!sources->count && is_yolo_for_deepstream(probe, rows));
  sources->may_be_fractions = !is_known;
  const bool is_typical = is_known && !is_from_damo_yolo(probe);
  return with_yolo_pixels(head_for(*sources, probe, is_typical ? typical : plausible), probe);
}

std::optional<HeadMatch> find_tensorflow_rows(const ProbeOutputs& probe) {
  std::optional<RowSources> sources = in_separate_outputs(probe);
  if (!sources) return std::nullopt;
  sources->is_y_first = true;
  sources->may_be_fractions = true;
  return head_for(*sources, probe,
                  is_from_tensorflow(*sources, probe) ? typical
                  : sources->count                    ? plausible
                                                      : possible);
}

// PP-YOLOE has no im_shape, and its two generations differ only in their normalisation. PicoDet has none either, but
// its usual sizes are smaller, and it keeps fewer boxes. The SSDs have three normalisations between them.
std::optional<HeadMatch> find_paddle_rows(const ProbeOutputs& probe) {
  const std::optional<RowSources> sources = in_rows_with_class_first(probe);
  if (!sources) return std::nullopt;
  if (!is_from_paddle(probe)) return head_for(*sources, probe, sources->count ? plausible : possible);
  const bool is_picodet = std::max(probe.input.width, probe.input.height) <= 416 &&
                          probe.in_file_order[sources->boxes.output].shape[1] <= 100;
  const bool is_older =
      (has_input(probe, "im_shape") || has_input(probe, "im_size")) && !is_paddle_rtdetr(*sources, probe);
  return head_for(*sources, probe, (is_picodet || is_older) && probe.input != kPaddleSsdInput ? typical : plausible);
}

constexpr Normalisation kImageNetAsBgr{
    .mean = {103.53F, 116.28F, 123.675F}, .deviation = {57.375F, 57.12F, 58.395F}, .bgr = true};

}  // namespace
}  // namespace selecting

std::optional<HeadMatch> find_yolo_rows(const ProbeOutputs& probe) {
  using enum LayoutMatch::Fit;
  if (std::optional<HeadMatch> head = find_indexed_rows(probe)) {
    head->preprocessing = Preprocessing{.normalisation = {.padding = 128}};
    return head;
  }
  if (const std::optional<RowSources> sources = in_numbered_rows(probe)) {
    const bool is_known =
        (has_input(probe, "images") && has_output(probe, "output")) || has_output(probe, "graph2_flat_predictions");
    return selecting::with_yolo_pixels(head_for(*sources, probe, is_known ? typical : plausible), probe);
  }
  if (const std::optional<RowSources> sources = in_dets_and_labels(probe)) return head_for(*sources, probe, plausible);
  return selecting::find_separate_yolo_rows(probe);
}

std::optional<HeadMatch> find_rtdetr_rows(const ProbeOutputs& probe) {
  using enum LayoutMatch::Fit;
  if (std::optional<RowSources> sources = in_separate_outputs(probe)) {
    const bool is_known = has_input(probe, "orig_target_sizes");
    sources->may_be_fractions = !is_known;
    HeadMatch head = head_for(*sources, probe, is_known ? typical : sources->count ? possible : plausible);
    // DEIMv2 has these names too. Its vision transformers want ImageNet's normalisation, and its other backbones do
    // not.
    if (probe.traits.embeds_patches && !probe.traits.normalises_unit_pixels)
      head.preprocessing = Preprocessing{Resize::stretch, kImageNet};
    return head;
  }
  const std::optional<RowSources> sources = in_rows_with_class_first(probe);
  if (!sources || !selecting::is_from_paddle(probe)) return std::nullopt;
  return head_for(*sources, probe, selecting::is_paddle_rtdetr(*sources, probe) ? typical : possible);
}

std::optional<HeadMatch> find_torchvision_rows(const ProbeOutputs& probe) {
  using enum LayoutMatch::Fit;
  std::optional<RowSources> sources = in_separate_outputs(probe);
  if (!sources || sources->count) return std::nullopt;
  // The ONNX model zoo's SSD and R-CNNs give the same outputs, but do not normalise their input themselves.
  std::optional<Preprocessing> of_the_zoo;
  if (has_input(probe, "image") && has_output(probe, "bboxes") && probe.input == Size{1200, 1200}) {
    of_the_zoo = Preprocessing{Resize::stretch, kImageNet};
    sources->may_be_fractions = true;
  } else if (has_input(probe, "image") && (has_output(probe, "6379") || has_output(probe, "6568"))) {
    of_the_zoo = Preprocessing{Resize::letterbox_top_left,
                               {.mean = {102.9801F, 115.9465F, 122.7717F}, .deviation = {1, 1, 1}, .bgr = true}};
  }
  const bool is_known = probe.traits.normalises_unit_pixels && probe.input_names.size() == 1 &&
                        sources->boxes.output == 0 && !probe.in_file_order[sources->classes.output].is_floating();
  HeadMatch head = head_for(*sources, probe, is_known || of_the_zoo ? typical : plausible);
  head.preprocessing = of_the_zoo;
  return head;
}

std::optional<HeadMatch> find_pp_yoloe_rows(const ProbeOutputs& probe) {
  using enum LayoutMatch::Fit;
  const std::optional<RowSources> sources = in_rows_with_class_first(probe);
  if (!sources || (!sources->count && !selecting::is_from_paddle(probe))) return std::nullopt;
  return head_for(*sources, probe, plausible);
}

std::optional<HeadMatch> find_damo_yolo_rows(const ProbeOutputs& probe) {
  const std::optional<RowSources> sources = in_separate_outputs(probe);
  if (sources && selecting::is_from_damo_yolo(probe)) return head_for(*sources, probe, LayoutMatch::Fit::typical);
  return find_any_rows(probe);
}

bool is_yolo_for_deepstream(const ProbeOutputs& probe, int rows) {
  return has_input(probe, "input") && !probe.from_decoder() &&
         (fills_grids(rows, probe.input, 3) || probe.traits.is_like_ultralytics);
}

// MMDeploy leaves the normalisation out of the file, and each of MMDetection's configurations has its own.
std::optional<HeadMatch> find_any_rows(const ProbeOutputs& probe) {
  if (std::optional<RowSources> sources = in_dets_and_labels(probe))
    return head_for(*sources, probe, LayoutMatch::Fit::plausible);
  const std::optional<RowSources> sources = in_separate_outputs(probe);
  return sources ? std::optional(head_for(*sources, probe, LayoutMatch::Fit::possible)) : std::nullopt;
}

constexpr Layout kTensorFlow{
    "tensorflow", {Resize::stretch, {.deviation = {1, 1, 1}}}, nullptr, selecting::find_tensorflow_rows};
constexpr Layout kPaddle{"paddle", {Resize::stretch, kImageNet}, nullptr, selecting::find_paddle_rows};
constexpr Layout kMmDet{"mmdet", {Resize::letterbox_top_left, kImageNet}, nullptr, find_any_rows};
constexpr Layout kRtmDet{"rtmdet", {Resize::letterbox_top_left, selecting::kImageNetAsBgr}, nullptr, find_any_rows};

}  // namespace gsttorch
