// [batch, candidates, 5 + classes]: centre, size, objectness and classes.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

std::optional<LayoutMatch> read_yolov5(const ProbeOutputs& probe) {
  const Matrix matrix(probe, 0);
  std::optional<LayoutMatch> match = read_dense(matrix, Scoring::objectness, probe);
  if (!match || is_relative_to_grid(matrix, probe.input)) return std::nullopt;
  if (fills_grids(matrix.rows, probe.input, 3)) match->fit = LayoutMatch::Fit::typical;
  return match;
}

}  // namespace

constexpr Layout kYoloV5{"yolov5", {}, read_yolov5};

}  // namespace gsttorch
