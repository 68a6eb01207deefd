// [batch, queries, 4 + classes] or, from later releases, [batch, queries, 6] with a score and a class.
// The centre and size are fractions of the input.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

std::optional<Reading> read_rtdetr_rows(const Evidence& evidence) {
  const Matrix matrix(evidence, 0);
  if (matrix.columns < 5 || !matrix.holds_unit_boxes()) return std::nullopt;
  if (!std::isnan(matrix.at(0, 0)) && matrix.lies_within(0, 4, 0, 0)) return std::nullopt;  // An empty list of boxes.
  std::optional<Reading> reading = matrix.columns == 6 ? read_selected(matrix, evidence) : std::nullopt;
  if (!reading) reading = read_dense(matrix, Scoring::probabilities, evidence);
  if (!reading) return std::nullopt;
  use_unit_boxes(reading->plan.rules, evidence.input);
  reading->plan.rules.suppress = false;
  return reading;
}

}  // namespace

constexpr Layout kUltralyticsRtDetr{"rtdetr-ultralytics", {Resize::stretch}, read_rtdetr_rows};

}  // namespace gsttorch
