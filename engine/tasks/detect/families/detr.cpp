// Logits [batch, queries, classes], and boxes [batch, queries, 4] as fractions of the input. These layouts share their
// shapes but differ in scoring and preprocessing, so they are guessed only from the names that their exporters write.
#include <string_view>

#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/families/selecting.hpp"

namespace gsttorch {
namespace {

bool has_outputs_named(const ProbeOutputs& probe, std::string_view first, std::string_view second) {
  return !probe.input_names.empty() && probe.in_file_order.size() >= 2 && probe.in_file_order[0].name == first &&
         probe.in_file_order[1].name == second;
}

// DETR has one more logit, for "nothing". It is high for most queries, whereas most logits for a sigmoid are negative.
std::optional<LayoutMatch> read_detr(const ProbeOutputs& probe) {
  std::optional<LayoutMatch> match = read_queries(probe, Scoring::softmax, false);
  if (!match || !has_outputs_named(probe, "logits", "pred_boxes")) return match;
  const Matrix logits(probe, match->mapping.scores.output);
  const int last = logits.columns - 1;
  float sum = 0;
  for (int row = 0; row < logits.rows; ++row) sum += logits.at(row, last);
  if (sum > 0 && logits.is_mostly_highest(last, 0)) match->fit = LayoutMatch::Fit::typical;
  return match;
}

// The other families with sigmoids want ImageNet's normalisation. They take a mask, or have COCO's 91 ids.
std::optional<LayoutMatch> read_rtdetr(const ProbeOutputs& probe) {
  std::optional<LayoutMatch> match = read_queries(probe, Scoring::sigmoid_pairs, false);
  if (match && has_outputs_named(probe, "logits", "pred_boxes") && probe.input_names.size() == 1 &&
      probe.in_file_order[0].shape == Shape{1, 300, 80})
    match->fit = LayoutMatch::Fit::typical;
  return match;
}

std::optional<LayoutMatch> read_rfdetr(const ProbeOutputs& probe) {
  std::optional<LayoutMatch> match = read_queries(probe, Scoring::sigmoid_pairs, true);
  if (match && has_outputs_named(probe, "dets", "labels") && probe.in_file_order[1].is_floating())
    match->fit = LayoutMatch::Fit::typical;
  return match;
}

}  // namespace

constexpr Layout kDetr{"detr", {Resize::stretch, kImageNet, false, Interpolation::bilinear_antialiased}, read_detr};

constexpr Layout kRtDetr{
    "rtdetr", {Resize::stretch, {}, false, Interpolation::bilinear_antialiased}, read_rtdetr, find_rtdetr_rows};

// RF-DETR's own package trains and predicts without antialiasing.
constexpr Layout kRfDetr{"rfdetr", {Resize::stretch, kImageNet}, read_rfdetr};

}  // namespace gsttorch
