// [batch, boxes, 6]: corners, score and class, from a model that selects its own boxes.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

std::optional<LayoutMatch> read_end_to_end(const ProbeOutputs& probe) {
  std::optional<LayoutMatch> match = read_selected(Matrix(probe, 0), probe);
  if (match) match->mapping.format.form = BoxForm::corners;
  return match;
}

// The TorchScript front end turns torchvision's dicts into such rows, and names this layout itself.
std::optional<LayoutMatch> read_torchvision(const ProbeOutputs& probe) {
  std::optional<LayoutMatch> match = read_end_to_end(probe);
  if (match) match->fit = LayoutMatch::Fit::possible;
  return match;
}

}  // namespace

constexpr Layout kEndToEnd{"end2end", {}, read_end_to_end};
constexpr Layout kTorchvision{"torchvision", {Resize::letterbox_top_left}, read_torchvision};

}  // namespace gsttorch
