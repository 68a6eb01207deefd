// [batch, boxes, 6]: corners, score and class, from a model that selects its own boxes.
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

std::optional<Reading> read_end_to_end(const Evidence& evidence) {
  std::optional<Reading> reading = read_selected(Matrix(evidence, 0), evidence);
  if (reading) reading->plan.rules.form = BoxForm::corners;
  return reading;
}

// The back end turns its dicts into such rows, and tells of it.
std::optional<Reading> read_torchvision(const Evidence& evidence) {
  std::optional<Reading> reading = read_end_to_end(evidence);
  if (reading) reading->fit = Reading::Fit::possible;
  return reading;
}

}  // namespace

constexpr Layout kEndToEnd{"end2end", {}, read_end_to_end};
constexpr Layout kTorchvision{"torchvision", {Resize::letterbox_top_left}, read_torchvision};

}  // namespace gsttorch
