#include "engine/tasks/detect/families.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gsttorch {
namespace {

// The prototypes of a segmentation model come second, at a quarter of the input's size.
int mask_columns(const ProbeOutputs& probe) {
  if (probe.outputs.size() != 2) return 0;
  const Shape& shape = probe.outputs[1].shape;
  const bool fits = shape.size() == 4 && shape[2] == probe.input.height / 4 && shape[3] == probe.input.width / 4;
  return fits ? static_cast<int>(shape[1]) : 0;
}

// Keypoints follow a pose model's classes, as x and y in pixels with or without a visibility. Returns `room` if
// the columns do not look like keypoints.
int columns_before_keypoints(const Matrix& matrix, int first_class, int room) {
  int classes = 0;
  while (classes < room && matrix.holds_probabilities(first_class + classes, 1)) ++classes;
  const int rest = room - classes;
  const bool fits = classes > 0 && rest >= 2 && (rest % 2 == 0 || rest % 3 == 0) &&
                    !matrix.holds_probabilities(first_class + classes + 1, 1);
  return fits ? classes : room;
}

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
  const int room = matrix.columns - first_class;
  int classes = room - mask_columns(probe);
  if (probe.has_extras && probe.named_classes > 0) {
    classes = std::min(room, probe.named_classes);
  } else if (classes == room && fills_grids(matrix.rows, probe.input, 1)) {
    classes = columns_before_keypoints(matrix, first_class, room);
  }
  if (classes < 1 || !matrix.holds_probabilities(4, first_class - 4 + classes)) return std::nullopt;
  return LayoutMatch{{{scoring, matrix.rows, classes}, matrix.from_column(0), matrix.from_column(4), classes < room}};
}

std::optional<LayoutMatch> read_selected(const Matrix& matrix, const ProbeOutputs& probe) {
  // Some exporters mark unused rows with a score of -1.
  if (matrix.columns < 6 || !matrix.lies_within(4, 1, -1, 1.01F) || !matrix.holds_class_ids(5)) return std::nullopt;
  const DetectionFormat format{.scoring = Scoring::given,
                               .candidates = matrix.rows,
                               .classes = probe.named_classes > 0 ? probe.named_classes : kAssumedClasses,
                               .suppress = false};
  const bool extras = matrix.columns > 6;
  return LayoutMatch{{format, matrix.from_column(0), matrix.from_column(4), extras},
                     extras && mask_columns(probe) == 0 ? LayoutMatch::Fit::possible : LayoutMatch::Fit::plausible};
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
    return LayoutMatch{{format, boxes.from_column(0), logits.from_column(0), probe.has_extras}};
  }
  return std::nullopt;
}

void use_unit_boxes(DetectionFormat& format, Size input) {
  format.box_scale_x = static_cast<float>(input.width);
  format.box_scale_y = static_cast<float>(input.height);
}

}  // namespace gsttorch
