#include "engine/tasks/detect/selected_rows.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/text.hpp"
#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/finding_extras.hpp"

namespace gsttorch {
namespace selected_rows {
namespace {

using tracing::call;
using tracing::Value;
using tracing::Values;

std::string plain_name(const std::string& name) {
  return lower_case(name.ends_with(":0") ? name.substr(0, name.size() - 2) : name);
}

bool is_named(const NamedOutput& output, std::initializer_list<std::string_view> words) {
  const std::string name = plain_name(output.name);
  return std::ranges::any_of(words, [&](std::string_view word) { return mentions(name, word); });
}

// 0 unless it is [1,N,columns]. One column needs no dimension of its own.
std::int64_t rows_of(const NamedOutput& output, std::int64_t columns) {
  const Shape& shape = output.shape;
  const bool fits = (shape.size() == 3 && shape[2] == columns) || (shape.size() == 2 && columns == 1);
  return fits && output.has_batch() ? shape[1] : 0;
}

// TensorFlow also gives all candidates, and the anchor that each box came from.
bool is_a_by_product(const NamedOutput& output) {
  return is_named(output, {"raw_", "anchor", "indices", "index"});
}

bool holds_keypoints(const NamedOutput& output) {
  return output.shape.size() == 4 && (output.shape[3] == 2 || output.shape[3] == 3);
}

// The keypoints' scores [1,N,K] are named so, or else follow the keypoints [1,N,K,2 or 3].
bool scores_keypoints(std::span<const NamedOutput> outputs, std::size_t scores, std::size_t keypoints) {
  const Shape& shape = outputs[keypoints].shape;
  return holds_keypoints(outputs[keypoints]) && outputs[scores].shape == Shape(shape.begin(), shape.end() - 1) &&
         (is_named(outputs[scores], {"keypoint"}) || (scores == keypoints + 1 && scores > 3));
}

template <class Test>
std::vector<std::size_t> outputs_where(const ProbeOutputs& probe, const Test& test) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < probe.in_file_order.size(); ++i) {
    if (i > 0 && scores_keypoints(probe.in_file_order, i, i - 1)) continue;
    if (!is_a_by_product(probe.in_file_order[i]) && test(probe.in_file_order[i])) found.push_back(i);
  }
  return found;
}

bool is_whole(float value) {
  return !(std::abs(value - std::round(value)) > 0);
}

std::optional<std::size_t> count_among(const ProbeOutputs& probe) {
  const std::vector<std::size_t> found = outputs_where(probe, [](const NamedOutput& output) {
    return output.has_batch() && output.values.size() == 1 && (!output.is_floating() || is_named(output, {"num"}));
  });
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

// Above 0 for scores, below 0 for classes, and 0 if nothing tells.
int likeness_to_scores(const NamedOutput& output) {
  if (!output.is_floating() || is_named(output, {"label", "classes", "class_id"})) return -2;
  if (is_named(output, {"score", "conf", "prob"})) return 2;
  if (!std::ranges::all_of(output.values, is_whole)) return 1;
  return is_named(output, {"class", "cls"}) ? -1 : 0;
}

// Corners are in order in every row, and a size is often less than its centre.
bool shows_centres(const NamedOutput& boxes) {
  std::size_t disordered = 0;
  for (std::size_t row = 0; row < boxes.values.size(); row += 4)
    disordered += boxes.values[row + 2] < boxes.values[row] || boxes.values[row + 3] < boxes.values[row + 1] ? 1 : 0;
  return disordered > boxes.values.size() / 4 / 2;
}

template <class Test>
bool holds_in_column(const NamedOutput& output, std::size_t column, const Test& test) {
  for (std::size_t i = column; i < output.values.size(); i += output.shape.back()) {
    if (std::isfinite(output.values[i]) && !test(output.values[i])) return false;
  }
  return true;
}

// Unused rows may be filled with -1.
bool fits_values(const NamedOutput& rows, const RowSources& sources) {
  return holds_in_column(rows, sources.classes.first, is_whole) &&
         holds_in_column(rows, sources.scores.first, [](float score) { return score >= -1 && score <= 1.01F; });
}

Value columns_of(std::span<const Value> outputs, RowSources::Column column, int count) {
  const Value& output = outputs[column.output];
  const Value table = cast(reshape(output, {1, output.size(1), output.count() / output.size(1)}), ir::DataType::fp32);
  return table.size(2) == count ? table : call("aten::slice.Tensor", {table, 2, column.first, column.first + count});
}

// Scales the pairs of x and y in `values` [1,N,columns] to pixels, if the boxes [1,N,4] show that they are fractions.
Value in_pixels(const Value& values, const Value& boxes, Size input) {
  constexpr double kLargestFraction = 3;  // A box may reach well past the input.
  std::vector<float> sides(values.size(2));
  for (std::size_t i = 0; i < sides.size(); ++i) sides[i] = static_cast<float>(i % 2 == 0 ? input.width : input.height);
  const Value scaled = call("aten::mul.Tensor", {values, tracing::real_tensor(sides, {values.size(2)})});
  const Value largest = call("aten::amax", {boxes, Shape{1, 2}, true});
  return call("aten::where.self", {call("aten::gt.Scalar", {largest, kLargestFraction}), values, scaled});
}

Value corners_in_pixels(Value boxes, const RowSources& sources, Size input) {
  if (sources.is_y_first) boxes = call("aten::index_select", {boxes, 2, tracing::integer_tensor({1, 0, 3, 2}, {4})});
  if (sources.has_centres) {
    const Value centres = call("aten::slice.Tensor", {boxes, 2, 0, 2});
    const Value reach = call("aten::mul.Scalar", {call("aten::slice.Tensor", {boxes, 2, 2, 4}), 0.5});
    boxes = call("aten::cat",
                 {Values{call("aten::sub.Tensor", {centres, reach}), call("aten::add.Tensor", {centres, reach})}, 2});
  }
  return sources.may_be_fractions ? in_pixels(boxes, boxes, input) : boxes;
}

// The positions of the outputs that have more for each row than its box.
struct ExtraSources {
  std::optional<std::size_t> masks;
  std::optional<std::size_t> keypoints;
  std::optional<std::size_t> keypoint_scores;
};

ExtraSources extras_among(const ProbeOutputs& probe, std::int64_t rows) {
  ExtraSources found;
  const auto is_for_each_row = [&](const NamedOutput& output) {
    return output.has_batch() && output.shape.size() > 3 && output.shape[1] == rows && !output.values.empty();
  };
  for (const std::size_t output : outputs_where(probe, is_for_each_row))
    (holds_keypoints(probe.in_file_order[output]) ? found.keypoints : found.masks) = output;
  for (std::size_t output = 0; found.keypoints && output < probe.in_file_order.size(); ++output) {
    if (scores_keypoints(probe.in_file_order, output, *found.keypoints)) found.keypoint_scores = output;
  }
  return found;
}

// `scores` may be none.
Value keypoints_in_pixels(const Value& given, const Value& scores, const Value& boxes, const RowSources& sources,
                          Size input) {
  const Shape shape{1, given.size(1), given.size(2), 2};
  const Value all = cast(given, ir::DataType::fp32);
  Value points = call("aten::slice.Tensor", {all, 3, 0, 2});
  if (sources.is_y_first) points = call("aten::flip", {points, Shape{3}});
  if (sources.may_be_fractions)
    points = reshape(in_pixels(reshape(points, {1, shape[1], 2 * shape[2]}), boxes, input), shape);
  const bool has_visibility = given.size(3) == 3;
  if (scores.is_none() && !has_visibility) return points;
  Value confidence = scores.is_none() ? call("aten::slice.Tensor", {all, 3, 2, 3})
                                      : call("aten::unsqueeze", {cast(scores, ir::DataType::fp32), 3});
  // torchvision's visibility is always 1, and its scores are logits.
  if (has_visibility && !scores.is_none()) confidence = call("aten::sigmoid", {confidence});
  return call("aten::cat", {Values{points, confidence}, 3});
}

Value used_scores(std::span<const Value> outputs, const RowSources& sources) {
  Value scores = columns_of(outputs, sources.scores, 1);
  if (!sources.count) return scores;
  const Value places = reshape(call("aten::arange", {scores.size(1)}), {1, scores.size(1), 1});
  const Value is_unused = call("aten::le.Tensor", {reshape(outputs[*sources.count], {1, 1, 1}), places});
  return call("aten::masked_fill.Scalar", {scores, is_unused, 0});
}

Values indexed_rows(std::span<const Value> outputs) {
  const std::int64_t classes = outputs[1].size(1);
  const std::int64_t candidates = outputs[1].size(2);
  const Value indices = cast(outputs[2], ir::DataType::int64);
  const Value class_ids = call("aten::clamp", {call("aten::slice.Tensor", {indices, 2, 1, 2}), 0, classes - 1});
  const Value rows = call("aten::clamp", {call("aten::slice.Tensor", {indices, 2, 2, 3}), 0, candidates - 1});
  const Value places = call("aten::add.Tensor", {call("aten::mul.Scalar", {class_ids, candidates}), rows});
  const Value boxes = call("aten::gather", {outputs[0], 1, call("aten::expand", {rows, Shape{-1, -1, 4}})});
  const Value scores = call("aten::gather", {reshape(outputs[1], {1, classes * candidates, 1}), 1, places});
  // Unused rows hold zeros, which also name the first box of the first class. So that counts once, if it scores well.
  const Value is_zero = call("aten::eq.Scalar", {places, 0});
  const Value is_repeat = call("aten::ne.Scalar", {call("aten::cumsum", {is_zero, 1}), 1});
  // As a comparison, this would be taken for the model's own threshold.
  const Value quarters = call("aten::floor", {call("aten::mul.Scalar", {scores, 4})});
  const Value is_weak = call("aten::eq.Scalar", {quarters, 0});
  const Value is_unused = call("aten::logical_and", {is_zero, call("aten::logical_or", {is_repeat, is_weak})});
  const Values columns{corners_in_pixels(boxes, {.is_y_first = true}, {}),
                       call("aten::masked_fill.Scalar", {scores, is_unused, 0}), cast(class_ids, ir::DataType::fp32)};
  return {call("aten::cat", {columns, 2})};
}

}  // namespace
}  // namespace selected_rows

std::optional<RowSources> in_separate_outputs(const ProbeOutputs& probe) {
  using selected_rows::outputs_where;
  using selected_rows::rows_of;
  const std::vector<std::size_t> boxes = outputs_where(probe, [](const NamedOutput& output) {
    return rows_of(output, 4) > 0 && !selected_rows::is_named(output, {"scores"});
  });
  if (boxes.size() != 1) return std::nullopt;
  const std::int64_t rows = rows_of(probe.in_file_order[boxes[0]], 4);
  const std::vector<std::size_t> lists = outputs_where(probe, [&](const NamedOutput& output) {
    return rows_of(output, 1) == rows && !selected_rows::is_named(output, {"num"});
  });
  if (lists.size() != 2) return std::nullopt;
  const int lead = selected_rows::likeness_to_scores(probe.in_file_order[lists[0]]) -
                   selected_rows::likeness_to_scores(probe.in_file_order[lists[1]]);
  const RowSources sources{.boxes = {boxes[0]},
                           .scores = {lists[lead > 0 ? 0 : 1]},
                           .classes = {lists[lead > 0 ? 1 : 0]},
                           .count = rows > 1 ? selected_rows::count_among(probe) : std::nullopt,
                           .has_centres = selected_rows::shows_centres(probe.in_file_order[boxes[0]])};
  const bool has_ids = std::ranges::all_of(probe.in_file_order[sources.classes.output].values, selected_rows::is_whole);
  return lead != 0 && has_ids ? std::optional(sources) : std::nullopt;
}

std::optional<RowSources> in_dets_and_labels(const ProbeOutputs& probe) {
  using selected_rows::rows_of;
  const std::span<const NamedOutput> outputs = probe.in_file_order;
  if (outputs.size() < 2 || rows_of(outputs[0], 5) == 0 || rows_of(outputs[1], 1) != rows_of(outputs[0], 5))
    return std::nullopt;
  if (selected_rows::likeness_to_scores(outputs[1]) >= 0) return std::nullopt;
  return RowSources{.boxes = {0, 0}, .scores = {0, 4}, .classes = {1}};
}

std::optional<RowSources> in_numbered_rows(const ProbeOutputs& probe) {
  if (probe.in_file_order.size() != 1 || probe.input_names.empty() || probe.from_decoder() ||
      probe.stated.kind != StatedExtras::Kind::unknown || has_ultralytics_names(probe))
    return std::nullopt;
  const NamedOutput& rows = probe.in_file_order[0];
  if (selected_rows::rows_of(rows, 7) == 0) return std::nullopt;
  RowSources sources{.boxes = {0, 1}, .scores = {0, 6}, .classes = {0, 5}};                             // YOLOv7
  if (selected_rows::is_named(rows, {"flat_predictions"})) std::swap(sources.scores, sources.classes);  // YOLO-NAS
  if (selected_rows::is_named(rows, {"batchno_classid_score_"})) {
    sources = {.boxes = {0, 3}, .scores = {0, 2}, .classes = {0, 1}, .may_be_fractions = true};
    sources.is_y_first = selected_rows::is_named(rows, {"y1x1"});
  }
  const bool is_first_picture = selected_rows::holds_in_column(rows, 0, [](float place) { return place == 0; });
  return is_first_picture && selected_rows::fits_values(rows, sources) ? std::optional(sources) : std::nullopt;
}

std::optional<RowSources> in_rows_with_class_first(const ProbeOutputs& probe) {
  const std::vector<std::size_t> found = selected_rows::outputs_where(
      probe, [](const NamedOutput& output) { return selected_rows::rows_of(output, 6) > 0; });
  if (found.size() != 1) return std::nullopt;
  const RowSources sources{{found[0], 2}, {found[0], 1}, {found[0], 0}, selected_rows::count_among(probe)};
  return selected_rows::fits_values(probe.in_file_order[found[0]], sources) ? std::optional(sources) : std::nullopt;
}

HeadMatch head_for(const RowSources& sources, const ProbeOutputs& probe, LayoutMatch::Fit fit) {
  const auto extras = selected_rows::extras_among(probe, probe.in_file_order[sources.boxes.output].shape[1]);
  const auto function = [sources, extras, input = probe.input](std::span<const tracing::Value> outputs) {
    using selected_rows::columns_of;
    const tracing::Value boxes = columns_of(outputs, sources.boxes, 4);
    const tracing::Values columns{selected_rows::corners_in_pixels(boxes, sources, input),
                                  selected_rows::used_scores(outputs, sources),
                                  columns_of(outputs, sources.classes, 1)};
    tracing::Values results{tracing::call("aten::cat", {columns, 2})};
    if (extras.masks) results.push_back(cast(outputs[*extras.masks], ir::DataType::fp32));
    if (extras.keypoints) {
      const tracing::Value scores = extras.keypoint_scores ? outputs[*extras.keypoint_scores] : tracing::Value();
      results.push_back(selected_rows::keypoints_in_pixels(outputs[*extras.keypoints], scores, boxes, sources, input));
    }
    return results;
  };
  if (probe.input_names.empty()) fit = std::min(fit, LayoutMatch::Fit::plausible);
  return {function, read_corner_rows, probe.from_decoder() ? LayoutMatch::Fit::possible : fit};
}

std::optional<HeadMatch> find_indexed_rows(const ProbeOutputs& probe) {
  using selected_rows::rows_of;
  const std::span<const NamedOutput> outputs = probe.in_file_order;
  if (outputs.size() != 3 || rows_of(outputs[0], 4) == 0 || rows_of(outputs[2], 3) == 0 || outputs[2].is_floating())
    return std::nullopt;
  if (outputs[1].shape.size() != 3 || rows_of(outputs[1], rows_of(outputs[0], 4)) == 0) return std::nullopt;
  const bool is_known = has_input(probe, "image_shape") && !probe.from_decoder();
  return HeadMatch{selected_rows::indexed_rows, read_corner_rows,
                   is_known ? LayoutMatch::Fit::typical : LayoutMatch::Fit::plausible};
}

std::optional<LayoutMatch> read_corner_rows(const ProbeOutputs& probe) {
  std::optional<LayoutMatch> match = read_selected(Matrix(probe, 0), probe);
  if (match) match->mapping.format.form = BoxForm::corners;
  return match;
}

bool has_input(const ProbeOutputs& probe, std::string_view name) {
  return std::ranges::any_of(probe.input_names,
                             [&](const std::string& input) { return selected_rows::plain_name(input) == name; });
}

bool has_output(const ProbeOutputs& probe, std::string_view name) {
  return std::ranges::any_of(probe.in_file_order,
                             [&](const NamedOutput& output) { return selected_rows::plain_name(output.name) == name; });
}

}  // namespace gsttorch
