// [batch, candidates, 5 + classes]: centre, size, objectness and classes.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

std::optional<Reading> read_yolov5(const Evidence& evidence) {
  const Matrix matrix(evidence, 0);
  std::optional<Reading> reading = read_dense(matrix, Scoring::objectness, evidence);
  if (!reading || is_relative_to_grid(matrix, evidence.input)) return std::nullopt;
  if (fills_grids(matrix.rows, evidence.input, 3)) reading->fit = Reading::Fit::typical;
  return reading;
}

}  // namespace

constexpr Layout kYoloV5{"yolov5", {}, read_yolov5};

}  // namespace gsttorch
