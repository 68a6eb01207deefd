// [batch, boxes, 6]: corners, score and class, from a model that selects its own boxes. Further columns hold mask
// coefficients or keypoints. A rotated box has its centre and size in place of the corners, and its angle last.
#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/families/selecting.hpp"
#include "engine/tasks/detect/finding_extras.hpp"
#include "engine/tasks/detect/selected_rows.hpp"

namespace gsttorch {
namespace {

// Ultralytics' own names and number of rows, in an export of YOLOv10 or YOLO26 that has lost its metadata.
bool is_from_ultralytics(const Matrix& matrix, const OutputMapping& mapping, const ProbeOutputs& probe) {
  constexpr int kRows = 300;
  if (!has_ultralytics_names(probe) || std::ssize(probe.in_file_order) != mapping.outputs_used() ||
      matrix.rows != kRows || mapping.has_unread_values)
    return false;
  for (int row = 1; row < matrix.rows; ++row) {
    if (matrix.at(row, 4) > matrix.at(row - 1, 4)) return false;
  }
  return (mapping.format.is_rotated || matrix.may_hold_corners()) && !matrix.holds_fractions();
}

std::optional<LayoutMatch> read_end_to_end(const ProbeOutputs& probe) {
  const Matrix matrix(probe, 0);
  std::optional<LayoutMatch> match = read_selected(matrix, probe);
  if (!match) return std::nullopt;
  match->mapping.format.form = BoxForm::corners;
  if (is_from_ultralytics(matrix, match->mapping, probe)) match->fit = LayoutMatch::Fit::typical;
  if (has_output(probe, "output") && is_yolo_for_deepstream(probe, matrix.rows) && matrix.columns == 6)
    match->fit = LayoutMatch::Fit::typical;
  return match;
}

// The TorchScript front end turns torchvision's dicts into such rows, and names this layout itself.
std::optional<LayoutMatch> read_torchvision(const ProbeOutputs& probe) {
  std::optional<LayoutMatch> match = read_end_to_end(probe);
  if (match) match->fit = LayoutMatch::Fit::possible;
  return match;
}

}  // namespace

constexpr Layout kEndToEnd{"end2end", {}, read_end_to_end, find_yolo_rows};
constexpr Layout kTorchvision{"torchvision", {Resize::letterbox_top_left}, read_torchvision, find_torchvision_rows};

}  // namespace gsttorch
