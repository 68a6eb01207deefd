// Boxes that are already decoded, with a probability for each class. They come as two outputs, [batch, rows, 4] and
// [batch, rows, classes], or as one of [batch, rows, 4 + classes]. The scores or the one output may be transposed. The
// boxes are in pixels, or fractions of the input. Decoders return these layouts, and may add masks, keypoints, or an
// angle as a fifth column of the boxes.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/core/text.hpp"
#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/families/selecting.hpp"
#include "engine/tasks/detect/finding_extras.hpp"

namespace gsttorch {
namespace {

struct BoxesAndScores {
  Matrix boxes;
  Matrix scores;
  int first_score = 0;  // A column of `scores`.
  bool has_transposed_scores = false;

  bool is_one_output() const { return first_score > 0; }
  bool is_rotated() const { return !is_one_output() && boxes.columns == 5; }
  int classes() const { return scores.columns - first_score; }
  bool has_probabilities() const { return classes() > 0 && scores.holds_probabilities(first_score, classes()); }
  // Such a column would be reported as a class, all over the picture.
  bool has_background() const {
    return classes() > 1 && scores.sums_to_one(first_score) &&
           (scores.is_mostly_highest(first_score, first_score) ||
            scores.is_mostly_highest(scores.columns - 1, first_score));
  }
};

// The ways to read the outputs that their shapes allow, the likeliest first.
std::vector<BoxesAndScores> readings_of(const ProbeOutputs& probe) {
  const Matrix first(probe, 0);
  if (probe.outputs.size() == 1 ||
      (probe.from_decoder() && probe.outputs[1].shape.size() > 3 && first.rows > first.columns)) {
    const BoxesAndScores by_rows{first, first, 4};
    const BoxesAndScores by_columns{first.transposed(), first.transposed(), 4, true};
    return first.rows < first.columns ? std::vector{by_columns, by_rows} : std::vector{by_rows};
  }
  const Shape& shape = probe.outputs[1].shape;
  if (shape.size() != 3 || shape[0] != 1 || (probe.outputs.size() > 2 && !probe.from_decoder())) return {};
  const Matrix second(probe, 1);
  std::vector<BoxesAndScores> readings{
      {first, second}, {second, first}, {first, second.transposed(), 0, true}, {second, first.transposed(), 0, true}};
  std::erase_if(readings, [](const BoxesAndScores& reading) {
    return reading.boxes.columns != 4 || reading.boxes.rows != reading.scores.rows;
  });
  if (probe.from_decoder() && first.columns == 5 && first.rows == second.rows) readings.push_back({first, second});
  return readings;
}

std::optional<BoxesAndScores> find_boxes_and_scores(const ProbeOutputs& probe, BoxForm form) {
  for (const BoxesAndScores& reading : readings_of(probe)) {
    const bool has_form = form == BoxForm::corners ? reading.boxes.may_hold_corners()
                                                   : !reading.boxes.holds_corners_for_sure(probe.input);
    if ((reading.is_rotated() ? form == BoxForm::centre : has_form) && reading.has_probabilities()) return reading;
  }
  return std::nullopt;
}

LayoutMatch match_of(const BoxesAndScores& found, BoxForm form, const ProbeOutputs& probe, LayoutMatch::Fit fit) {
  DetectionFormat format{.candidates = found.boxes.rows, .classes = found.classes(), .form = form};
  use_several_classes(format);
  if (found.boxes.holds_fractions()) use_unit_boxes(format, probe.input);
  format.is_rotated = found.is_rotated();
  LayoutMatch match{{format, found.boxes.from_column(0), found.scores.from_column(found.first_score)},
                    found.has_background() ? LayoutMatch::Fit::possible : fit};
  if (format.is_rotated) match.mapping.angles = found.boxes.from_column(4);
  if (probe.from_decoder()) read_extra_outputs(probe, match.mapping);
  return match;
}

// Rows of corners, a score and a class id. Unlike end2end's, they get NMS.
std::optional<LayoutMatch> read_rows_with_ids(const ProbeOutputs& probe) {
  const Matrix matrix(probe, 0);
  if (matrix.columns != 6 || !matrix.may_hold_corners()) return std::nullopt;
  std::optional<LayoutMatch> match = read_selected(matrix, probe);
  if (!match) return std::nullopt;
  DetectionFormat& format = match->mapping.format;
  format.form = BoxForm::corners;
  format.suppress = true;
  if (matrix.holds_fractions()) use_unit_boxes(format, probe.input);
  match->fit = probe.from_decoder() ? LayoutMatch::Fit::typical : LayoutMatch::Fit::possible;
  return match;
}

bool has_input_named(const ProbeOutputs& probe, std::initializer_list<std::string_view> names) {
  return probe.input_names.size() == 1 && std::ranges::find(names, probe.input_names[0]) != names.end();
}

// The families that give boxes and scores differ in their preprocessing, so only their exporters' names tell them.
bool is_from_yolo_nas(const BoxesAndScores& found, const ProbeOutputs& probe) {
  const auto is_numbered = [](const NamedOutput& output) { return parse_natural(output.name).has_value(); };
  return !found.is_one_output() && found.boxes.table.output == 0 && !found.has_transposed_scores &&
         fills_grids(found.boxes.rows, probe.input, 1) && has_input_named(probe, {"input", "input.1"}) &&
         std::ranges::all_of(probe.in_file_order, is_numbered);
}

std::optional<LayoutMatch> read_xyxy(const ProbeOutputs& probe) {
  using enum LayoutMatch::Fit;
  if (std::optional<LayoutMatch> match = read_rows_with_ids(probe)) return match;
  const std::optional<BoxesAndScores> found = find_boxes_and_scores(probe, BoxForm::corners);
  if (!found) return std::nullopt;
  const bool is_sure = found->boxes.holds_corners_for_sure(probe.input);
  const bool is_typical = is_sure && (probe.from_decoder() || is_from_yolo_nas(*found, probe));
  const bool is_plausible = found->boxes.holds_corners() || probe.from_decoder();
  return match_of(*found, BoxForm::corners, probe, is_typical ? typical : is_plausible ? plausible : possible);
}

// The same rows could start with a box's top left corner. A dense grid of those would lie up and to the left.
bool lies_around_the_middle(const Matrix& boxes, Size input) {
  constexpr int kFewestDenseRows = 300;
  const Size extent = boxes.holds_fractions() ? Size{1, 1} : input;
  double places = 0;
  double sizes = 0;
  for (int row = 0; row < boxes.rows; ++row) {
    places += boxes.at(row, 0) + boxes.at(row, 1);
    sizes += boxes.at(row, 2) + boxes.at(row, 3);
  }
  const double off_centre = places / boxes.rows - (extent.width + extent.height) / 2.0;
  return boxes.rows > kFewestDenseRows && std::abs(off_centre) < sizes / boxes.rows / 6;
}

std::optional<LayoutMatch> read_cxcywh(const ProbeOutputs& probe) {
  using enum LayoutMatch::Fit;
  const std::optional<BoxesAndScores> found = find_boxes_and_scores(probe, BoxForm::centre);
  if (!found) return std::nullopt;
  if (!probe.from_decoder())
    return match_of(*found, BoxForm::centre, probe, found->is_one_output() ? possible : plausible);
  if (found->is_rotated()) return match_of(*found, BoxForm::centre, probe, typical);
  // In YOLOv5's rows, the first score is an objectness.
  const bool may_be_yolov5 = found->is_one_output() && !found->has_transposed_scores && found->classes() > 1;
  const bool is_typical =
      !may_be_yolov5 && !found->boxes.holds_corners() && lies_around_the_middle(found->boxes, probe.input);
  return match_of(*found, BoxForm::centre, probe, is_typical ? typical : plausible);
}

// The scores come first.
std::optional<LayoutMatch> read_damo_yolo(const ProbeOutputs& probe) {
  using enum LayoutMatch::Fit;
  const std::optional<BoxesAndScores> found = find_boxes_and_scores(probe, BoxForm::corners);
  if (!found || found->is_one_output()) return std::nullopt;
  const bool fits = found->boxes.table.output == 1 && !found->has_transposed_scores && !probe.from_decoder() &&
                    fills_grids(found->boxes.rows, probe.input, 1);
  const bool is_named_so = has_input_named(probe, {"images"}) && probe.in_file_order[0].name == "output";
  return match_of(*found, BoxForm::corners, probe, !fits ? possible : is_named_so ? typical : plausible);
}

// The scores are transposed. It is never guessed, since PP-YOLOE and PP-YOLOE+ differ only in their normalisation.
std::optional<LayoutMatch> read_pp_yoloe(const ProbeOutputs& probe) {
  using enum LayoutMatch::Fit;
  const std::optional<BoxesAndScores> found = find_boxes_and_scores(probe, BoxForm::corners);
  if (!found || found->is_one_output()) return std::nullopt;
  const bool fits = found->has_transposed_scores && !probe.from_decoder();
  return match_of(*found, BoxForm::corners, probe, fits ? plausible : possible);
}

// The outputs up to the first of masks, coefficients or keypoints. Those follow the boxes and the scores.
std::span<const NamedOutput> before_extras(std::span<const NamedOutput> outputs) {
  for (std::size_t i = 2; i < outputs.size(); ++i) {
    const Shape& shape = outputs[i].shape;
    if (shape.size() > 3 || (shape.size() == 3 && shape[2] > 1)) return outputs.first(i);
  }
  return outputs;
}

// A decoder may also return boxes [batch, rows, 4], scores [batch, rows], and then perhaps class ids [batch, rows].
std::optional<HeadMatch> find_separate_columns(const ProbeOutputs& probe) {
  const std::span<const NamedOutput> outputs = before_extras(probe.in_file_order);
  if (!probe.from_decoder() || outputs.size() < 2 || outputs.size() > 3) return std::nullopt;
  const Shape& boxes = outputs[0].shape;
  if (boxes.size() != 3 || boxes[0] != 1 || boxes[1] < 1 || boxes[2] != 4 || !Matrix(probe, 0).may_hold_corners())
    return std::nullopt;
  const std::int64_t rows = boxes[1];
  const auto is_column = [&](const NamedOutput& output) {
    return output.shape == Shape{1, rows} || (outputs.size() == 3 && output.shape == Shape{1, rows, 1});
  };
  if (!std::ranges::all_of(outputs.subspan(1), is_column)) return std::nullopt;
  const auto is_whole = [](float value) { return value == std::round(value); };
  const bool ids_first =
      outputs.size() == 3 && (!outputs[1].is_floating() || !std::ranges::all_of(outputs[2].values, is_whole));
  const auto join_columns = [=, count = outputs.size()](std::span<const tracing::Value> given) {
    tracing::Values parts(count);
    std::ranges::copy(given.first(count), parts.begin());
    for (tracing::Value& part : parts) part = reshape(cast(part, ir::DataType::fp32), {1, rows, part.count() / rows});
    if (ids_first) std::swap(parts[1], parts[2]);
    tracing::Values results{tracing::call("aten::cat", {parts, 2})};
    std::ranges::copy_if(given.subspan(count), std::back_inserter(results), &tracing::Value::is_tensor);
    return results;
  };
  const bool is_sure = outputs.size() == 3 || Matrix(probe, 0).holds_corners_for_sure(probe.input);
  return HeadMatch{join_columns, read_xyxy, is_sure ? LayoutMatch::Fit::typical : LayoutMatch::Fit::plausible};
}

}  // namespace

constexpr Layout kXyxy{"xyxy", {}, read_xyxy, find_separate_columns};
constexpr Layout kCxcywh{"cxcywh", {}, read_cxcywh};
constexpr Layout kDamoYolo{
    "damo-yolo", {Resize::stretch, {.deviation = {1, 1, 1}}}, read_damo_yolo, find_damo_yolo_rows};
constexpr Layout kPpYoloE{"pp-yoloe", {Resize::stretch}, read_pp_yoloe, find_pp_yoloe_rows};

}  // namespace gsttorch
