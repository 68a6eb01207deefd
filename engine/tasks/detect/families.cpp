#include "engine/tasks/detect/families.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/tasks/detect/finding_extras.hpp"

namespace gsttorch {
namespace {

template <class Test>
int count_rows(const Matrix& matrix, const Test& test) {
  int count = 0;
  for (int row = 0; row < matrix.rows; ++row) count += test(row) ? 1 : 0;
  return count;
}

// The rows whose second corner lies past their first, and those whose second corner lies before it.
std::pair<int, int> count_ordered_corners(const Matrix& boxes) {
  return {
      count_rows(boxes,
                 [&](int row) { return boxes.at(row, 2) > boxes.at(row, 0) && boxes.at(row, 3) > boxes.at(row, 1); }),
      count_rows(boxes,
                 [&](int row) { return boxes.at(row, 2) < boxes.at(row, 0) || boxes.at(row, 3) < boxes.at(row, 1); })};
}

// A model may give inverted boxes where it sees nothing. Centres and sizes look inverted in most rows.
constexpr int kOrderedPerInverted = 9;

}  // namespace

Matrix::Matrix(const ProbeOutputs& probe, int index)
    : values(probe.outputs[index].values),
      rows(static_cast<int>(probe.outputs[index].shape.at(1))),
      columns(static_cast<int>(probe.outputs[index].shape.at(2))) {
  table = {index, 0, std::ptrdiff_t{rows} * columns, columns, 1};
}

Matrix Matrix::transposed() const {
  Matrix other = *this;
  std::swap(other.rows, other.columns);
  std::swap(other.table.row_stride, other.table.column_stride);
  return other;
}

TableLocation Matrix::from_column(int column) const {
  TableLocation location = table;
  location.offset = column * table.column_stride;
  return location;
}

float Matrix::at(int row, int column) const {
  return values[row * table.row_stride + column * table.column_stride];
}

bool Matrix::lies_within(int first_column, int count, float low, float high) const {
  for (int row = 0; row < rows; ++row) {
    for (int column = first_column; column < first_column + count; ++column) {
      const float value = at(row, column);
      if (std::isfinite(value) && (value < low || value > high)) return false;
    }
  }
  return true;
}

bool Matrix::holds_probabilities(int first_column, int count) const {
  return lies_within(first_column, count, 0, 1.01F);
}

bool Matrix::holds_class_ids(int column) const {
  for (int row = 0; row < rows; ++row) {
    if (std::abs(at(row, column) - std::round(at(row, column))) > 0) return false;
  }
  return true;
}

bool Matrix::holds_unit_boxes() const {
  return lies_within(0, 4, -0.1F, 2);
}

bool Matrix::holds_fractions() const {
  return lies_within(0, 4, -4, 5) && !lies_within(0, 4, 0, 0);
}

bool Matrix::may_hold_corners() const {
  if (columns < 4) return false;
  const auto [ordered, inverted] = count_ordered_corners(*this);
  return ordered >= kOrderedPerInverted * inverted;
}

bool Matrix::holds_corners() const {
  return may_hold_corners() && count_ordered_corners(*this).first > 0;
}

bool Matrix::holds_corners_for_sure(Size input) const {
  if (!holds_corners()) return false;
  const Size extent = holds_fractions() ? Size{1, 1} : input;
  const auto leaves_input = [&](int row, int axis, int side) {
    const float from_middle = std::abs(at(row, axis) / static_cast<float>(side) - 0.5F);
    return from_middle + at(row, axis + 2) / static_cast<float>(2 * side) > 0.75F;
  };
  return count_rows(*this, [&](int row) {
           return leaves_input(row, 0, extent.width) || leaves_input(row, 1, extent.height);
         }) > 0;
}

bool Matrix::sums_to_one(int first_column) const {
  const auto is_off = [&](int row) {
    float sum = 0;
    for (int column = first_column; column < columns; ++column) sum += at(row, column);
    return std::abs(sum - 1) > 0.02F;
  };
  return holds_probabilities(first_column, columns - first_column) && count_rows(*this, is_off) == 0;
}

bool Matrix::is_mostly_highest(int column, int first_column) const {
  const auto is_beaten = [&](int row) {
    for (int other = first_column; other < columns; ++other) {
      if (other != column && at(row, other) >= at(row, column)) return true;
    }
    return false;
  };
  return 2 * count_rows(*this, is_beaten) < rows;
}

int grid_cells(Size input, int levels) {
  int cells = 0;
  for (int level = 0; level < levels; ++level) {
    cells += cells_along(input.width, kFinestStride << level) * cells_along(input.height, kFinestStride << level);
  }
  return cells;
}

bool fills_grids(int rows, Size input, int anchors) {
  return rows == anchors * grid_cells(input, 3) || rows == anchors * grid_cells(input, 4);
}

bool is_relative_to_grid(const Matrix& boxes, Size input) {
  if (!fills_grids(boxes.rows, input, 1)) return false;
  double sum = 0;
  for (int row = 0; row < boxes.rows; ++row) sum += boxes.at(row, 0) + boxes.at(row, 1);
  return sum / boxes.rows < (input.width + input.height) / 4.0;
}

std::optional<LayoutMatch> read_dense(const Matrix& matrix, Scoring scoring, const ProbeOutputs& probe) {
  const int first_class = scoring == Scoring::objectness ? 5 : 4;
  const int classes = count_class_columns(matrix, first_class, probe);
  if (classes < 1 || !matrix.holds_probabilities(4, first_class - 4 + classes)) return std::nullopt;
  LayoutMatch match{{{scoring, matrix.rows, classes}, matrix.from_column(0), matrix.from_column(4)}};
  read_extra_columns(matrix, first_class + classes, probe, match.mapping);
  return match;
}

std::optional<LayoutMatch> read_selected(const Matrix& matrix, const ProbeOutputs& probe) {
  // Some exporters mark unused rows with a score of -1.
  if (matrix.columns < 6 || !matrix.lies_within(4, 1, -1, 1.01F) || !matrix.holds_class_ids(5)) return std::nullopt;
  const DetectionFormat format{.scoring = Scoring::given,
                               .candidates = matrix.rows,
                               .classes = probe.named_classes > 0 ? probe.named_classes : kAssumedClasses,
                               .suppress = false};
  LayoutMatch match{{format, matrix.from_column(0), matrix.from_column(4)}};
  read_extra_columns(matrix, 6, probe, match.mapping);
  read_extra_outputs(probe, match.mapping);
  if (match.mapping.has_unread_values) match.fit = LayoutMatch::Fit::possible;
  return match;
}

std::optional<LayoutMatch> read_queries(const ProbeOutputs& probe, Scoring scoring, bool boxes_first) {
  // Any two adjacent outputs may be the pair, since a dict may hold hidden states before them.
  std::vector<std::pair<int, int>> pairs;
  const auto is_matrix = [&](int index) {
    return probe.outputs[index].shape.size() == 3 && probe.outputs[index].shape[0] == 1;
  };
  for (const bool first : {boxes_first, !boxes_first}) {
    for (int i = 0; i + 1 < std::ssize(probe.outputs) && is_matrix(i + 1); ++i)
      pairs.emplace_back(first ? i : i + 1, first ? i + 1 : i);
  }
  for (const auto& [boxes_index, logits_index] : pairs) {
    const Matrix boxes(probe, boxes_index);
    const Matrix logits(probe, logits_index);
    const int classes = logits.columns - (scoring == Scoring::softmax ? 1 : 0);
    const std::int64_t candidates = std::int64_t{logits.rows} * (scoring == Scoring::sigmoid_pairs ? classes : 1);
    if (boxes.columns != 4 || boxes.rows != logits.rows || classes < 1) continue;
    // A box may reach well past the input, though not as far as one in pixels does.
    if (logits.columns == 4 ? !boxes.holds_unit_boxes() : !boxes.lies_within(0, 2, -8, 8)) continue;
    DetectionFormat format{
        .scoring = scoring, .candidates = static_cast<int>(candidates), .classes = classes, .suppress = false};
    use_unit_boxes(format, probe.input);
    const bool has_logits = !logits.holds_probabilities(0, logits.columns);
    LayoutMatch match{{format, boxes.from_column(0), logits.from_column(0)},
                      has_logits ? LayoutMatch::Fit::plausible : LayoutMatch::Fit::possible};
    read_query_masks(probe, match.mapping);
    return match;
  }
  return std::nullopt;
}

void use_several_classes(DetectionFormat& format) {
  format.classes_per_row = std::min(format.classes, 4);
  format.candidates *= format.classes_per_row;
}

void use_unit_boxes(DetectionFormat& format, Size input) {
  format.box_scale_x = static_cast<float>(input.width);
  format.box_scale_y = static_cast<float>(input.height);
}

}  // namespace gsttorch
