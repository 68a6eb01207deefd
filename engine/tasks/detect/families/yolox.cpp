// [batch, cells, 5 + classes], as YOLOv5 has it, but relative to the grid unless it was exported decoded.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

// Decoded, it is not typical: YOLOv6 gives the same, and wants other preprocessing.
std::optional<Reading> read_yolox(const Evidence& evidence) {
  const Matrix matrix(evidence, 0);
  std::optional<Reading> reading = read_dense(matrix, Scoring::objectness, evidence);
  if (!reading || !fills_grids(matrix.rows, evidence.input, 1)) return std::nullopt;
  if (is_relative_to_grid(matrix, evidence.input)) {
    reading->fit = Reading::Fit::typical;
    reading->plan.rules.form = BoxForm::grid;
    reading->plan.rules.grid_extent = evidence.input;
  }
  return reading;
}

}  // namespace

constexpr Layout kYoloX{"yolox", {Resize::letterbox_top_left, {.deviation = {1, 1, 1}, .bgr = true}}, read_yolox};

}  // namespace gsttorch
