// [batch, 4 + classes, candidates]: centre, size and classes. YOLO11 and YOLO26 give this too.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

std::optional<Reading> read_rows(const Matrix& matrix, const Evidence& evidence, Reading::Fit on_grids,
                                 Reading::Fit otherwise) {
  std::optional<Reading> reading = read_dense(matrix, Scoring::probabilities, evidence);
  if (!reading) return std::nullopt;
  const bool fills = fills_grids(matrix.rows, evidence.input, 1);
  reading->fit = fills ? on_grids : otherwise;
  if (fills && matrix.holds_unit_boxes()) use_unit_boxes(reading->plan.rules, evidence.input);
  return reading;
}

std::optional<Reading> read_yolov8(const Evidence& evidence) {
  const Matrix matrix = Matrix(evidence, 0).transposed();
  const bool likelier_selected = matrix.rows == 6;
  return read_rows(matrix, evidence, Reading::Fit::typical,
                   likelier_selected ? Reading::Fit::possible : Reading::Fit::plausible);
}

// [batch, candidates, 4 + classes]
std::optional<Reading> read_transposed(const Evidence& evidence) {
  return read_rows(Matrix(evidence, 0), evidence, Reading::Fit::plausible, Reading::Fit::possible);
}

}  // namespace

constexpr Layout kYoloV8{"yolov8", {}, read_yolov8};
constexpr Layout kYoloV8Transposed{"yolov8-transposed", {}, read_transposed};

}  // namespace gsttorch
