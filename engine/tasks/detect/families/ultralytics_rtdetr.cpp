// [batch, queries, 4 + classes] or, from later releases, [batch, queries, 6] with a score and a class.
// The centre and size are fractions of the input.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

std::optional<LayoutMatch> read_rtdetr_rows(const ProbeOutputs& probe) {
  const Matrix matrix(probe, 0);
  if (matrix.columns < 5 || !matrix.holds_unit_boxes()) return std::nullopt;
  if (!std::isnan(matrix.at(0, 0)) && matrix.lies_within(0, 4, 0, 0)) return std::nullopt;  // An empty list of boxes.
  std::optional<LayoutMatch> match = matrix.columns == 6 ? read_selected(matrix, probe) : std::nullopt;
  if (!match) match = read_dense(matrix, Scoring::probabilities, probe);
  if (!match || match->mapping.format.is_rotated) return std::nullopt;
  use_unit_boxes(match->mapping.format, probe.input);
  match->mapping.format.suppress = false;
  return match;
}

}  // namespace

constexpr Layout kUltralyticsRtDetr{"rtdetr-ultralytics", {Resize::stretch}, read_rtdetr_rows};

}  // namespace gsttorch
