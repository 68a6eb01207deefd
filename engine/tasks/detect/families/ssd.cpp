// SSD and its heirs: scores [batch, anchors, 1 + classes] with the background first, boxes [batch, anchors, 4], and
// perhaps landmarks, in any order. The boxes are offsets from the anchors, or else corners as fractions of the input.
//
// No output shows the anchors' sizes, and wrong ones give wrong boxes. So offsets are read without being asked only
// where the number of rows and the number of landmarks together name one family.
#include <algorithm>
#include <utility>

#include "engine/tasks/detect/anchors.hpp"
#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/selected_rows.hpp"

namespace gsttorch {
namespace {

struct SsdOutputs {
  int boxes = 0;  // Its position among the outputs.
  int scores = 0;
  int rows = 0;
  int classes = 0;  // Without the background.
  int landmarks = 0;
  bool is_decoded = false;
  bool has_logits = false;
  bool sees_background = false;  // The first score is the highest in most rows, as it should be for the sample image.

  int third() const { return 3 - boxes - scores; }
  LayoutMatch::Fit fit(bool is_typical) const {
    return is_typical && sees_background ? LayoutMatch::Fit::typical : LayoutMatch::Fit::plausible;
  }
};

std::optional<SsdOutputs> as_ssd_outputs(const ProbeOutputs& probe, int boxes_at, int scores_at) {
  const Matrix boxes(probe, boxes_at);
  const Matrix scores(probe, scores_at);
  if (boxes.columns != 4 || scores.columns < 2 || boxes.sums_to_one(0)) return std::nullopt;
  SsdOutputs found{boxes_at, scores_at, boxes.rows, scores.columns - 1};
  found.has_logits = !scores.sums_to_one(0);
  // Probabilities that do not add up have no background among them.
  if (found.has_logits && scores.holds_probabilities(0, scores.columns)) return std::nullopt;
  found.sees_background = scores.is_mostly_highest(0, 0);
  found.is_decoded = boxes.holds_corners();
  if (probe.outputs.size() == 3) {
    const int columns = Matrix(probe, found.third()).columns;
    if (columns % 2 != 0 || columns < scores.columns) return std::nullopt;
    found.landmarks = columns / 2;
  }
  return found;
}

std::optional<SsdOutputs> find_ssd_outputs(const ProbeOutputs& probe) {
  const auto count = static_cast<int>(probe.outputs.size());
  const auto is_like_first = [&](const PlainTensor& output) {
    return output.shape.size() == 3 && output.shape[0] == 1 && output.shape[1] == probe.outputs[0].shape[1];
  };
  if (count < 2 || count > 3 || !std::ranges::all_of(probe.outputs, is_like_first)) return std::nullopt;
  for (int boxes = 0; boxes < count; ++boxes) {
    for (int scores = 0; scores < count; ++scores) {
      const std::optional<SsdOutputs> found = boxes != scores ? as_ssd_outputs(probe, boxes, scores) : std::nullopt;
      if (found) return found;
    }
  }
  return std::nullopt;
}

// With `keeps_ids`, the background remains class 0, and is never found.
tracing::Value foreground_scores(std::span<const tracing::Value> outputs, const SsdOutputs& ssd, bool keeps_ids) {
  tracing::Value scores = outputs[ssd.scores];
  if (ssd.has_logits) scores = tracing::call("aten::softmax.int", {scores, 2});
  if (!keeps_ids) return columns_of(scores, 1, 1 + ssd.classes);
  std::vector<float> mask(1 + ssd.classes, 1);
  mask[0] = 0;
  return tracing::call("aten::mul.Tensor", {scores, tracing::real_tensor(mask, {1, 1, 1 + ssd.classes})});
}

std::optional<HeadMatch> offsets_head(const SsdOutputs& ssd, Anchors anchors, LayoutMatch::Fit fit) {
  if (ssd.is_decoded || ssd.rows != anchors.count()) return std::nullopt;
  const auto decode = [ssd, anchors = std::move(anchors)](std::span<const tracing::Value> outputs) {
    tracing::Values results{boxes_from_offsets(outputs[ssd.boxes], anchors, {}),
                            foreground_scores(outputs, ssd, ssd.classes > 1)};
    if (ssd.landmarks > 0) results.push_back(points_from_offsets(outputs[ssd.third()], anchors, Variances{}.centre));
    return results;
  };
  return HeadMatch{decode, read_centres_and_scores, fit};
}

HeadMatch corners_head(const SsdOutputs& ssd, const ProbeOutputs& probe, bool keeps_ids, LayoutMatch::Fit fit) {
  const Size extent = Matrix(probe, ssd.boxes).holds_fractions() ? probe.input : Size{1, 1};
  const auto decode = [=](std::span<const tracing::Value> outputs) {
    const auto width = static_cast<float>(extent.width);
    const auto height = static_cast<float>(extent.height);
    const tracing::Value scale = tracing::real_tensor(std::vector{width, height, width, height}, {1, 1, 4});
    return tracing::Values{tracing::call("aten::mul.Tensor", {outputs[ssd.boxes], scale}),
                           foreground_scores(outputs, ssd, keeps_ids)};
  };
  return {decode, read_corners_and_scores, fit};
}

// It spreads each grid evenly over the input, and keeps its anchors within that.
Anchors ultraface_anchors(Size input) {
  const auto width = static_cast<float>(input.width);
  const auto height = static_cast<float>(input.height);
  Anchors anchors;
  for (const auto& [stride, sides] : ultraface_grids()) {
    const Size cells = cells_of(input, stride);
    anchors.add(cells, width / static_cast<float>(cells.width), height / static_cast<float>(cells.height), 0.5F, sides);
  }
  for (std::size_t i = 0; i < anchors.sizes.size(); ++i)
    anchors.sizes[i] = std::min(anchors.sizes[i], i % 2 == 0 ? width : height);
  return anchors;
}

std::optional<HeadMatch> find_ultraface(const ProbeOutputs& probe) {
  const std::optional<SsdOutputs> ssd = find_ssd_outputs(probe);
  if (!ssd) return std::nullopt;
  Anchors anchors = ultraface_anchors(probe.input);
  if (ssd->rows != anchors.count()) return std::nullopt;
  // A small RetinaFace without its landmarks has the same shapes, but its boxes come first.
  const bool is_own = ssd->landmarks == 0 && (ssd->is_decoded || ssd->scores < ssd->boxes);
  const LayoutMatch::Fit fit = ssd->fit(is_own);
  return ssd->is_decoded ? corners_head(*ssd, probe, ssd->classes > 1, fit)
                         : offsets_head(*ssd, std::move(anchors), fit);
}

LayoutMatch::Fit fit_by_landmarks(const SsdOutputs& ssd, int landmarks) {
  return ssd.fit(ssd.landmarks == landmarks && ssd.classes == 1);
}

// Face-Detector-1MB has Pytorch_Retinaface's MobileNet with smaller anchors, and both exporters write this name.
bool may_be_either_mobilenet(const SsdOutputs& ssd, const ProbeOutputs& probe) {
  return ssd.landmarks == 5 && probe.traits.has_depthwise_layers &&
         (probe.input_names.empty() || has_input(probe, "input0"));
}

std::optional<HeadMatch> find_retinaface(const ProbeOutputs& probe) {
  const std::optional<SsdOutputs> ssd = find_ssd_outputs(probe);
  if (!ssd) return std::nullopt;
  Anchors anchors = anchors_of({{8, {16, 32}}, {16, {64, 128}}, {32, {256, 512}}}, probe.input, 0.5F);
  if (ssd->rows != anchors.count())  // "slim" and "RFB".
    return offsets_head(*ssd, anchors_of(ultraface_grids(), probe.input, 0.5F), fit_by_landmarks(*ssd, 5));
  return offsets_head(*ssd, std::move(anchors),
                      may_be_either_mobilenet(*ssd, probe) ? LayoutMatch::Fit::plausible : fit_by_landmarks(*ssd, 5));
}

std::optional<HeadMatch> find_retinaface_1mb(const ProbeOutputs& probe) {
  using enum LayoutMatch::Fit;
  const std::optional<SsdOutputs> ssd = find_ssd_outputs(probe);
  if (!ssd) return std::nullopt;
  Anchors anchors = anchors_of({{8, {10, 20}}, {16, {32, 64}}, {32, {128, 256}}}, probe.input, 0.5F);
  if (ssd->rows != anchors.count())  // Its other two models.
    return offsets_head(*ssd, anchors_of(ultraface_grids(), probe.input, 0.5F), possible);
  return offsets_head(*ssd, std::move(anchors), may_be_either_mobilenet(*ssd, probe) ? plausible : possible);
}

std::optional<HeadMatch> find_retinaplate(const ProbeOutputs& probe) {
  const std::optional<SsdOutputs> ssd = find_ssd_outputs(probe);
  if (!ssd) return std::nullopt;
  return offsets_head(*ssd, anchors_of({{8, {24, 48}}, {16, {96, 192}}, {32, {384, 768}}}, probe.input, 0.5F),
                      fit_by_landmarks(*ssd, 4));
}

std::optional<HeadMatch> find_decoded_ssd(const ProbeOutputs& probe) {
  constexpr int kVggRows = 8732;
  const std::optional<SsdOutputs> ssd = find_ssd_outputs(probe);
  if (!ssd || !ssd->is_decoded) return std::nullopt;
  // Other SSDs have other preprocessing. These are the names and the order of pytorch-ssd's exports.
  const std::span<const NamedOutput> named = probe.in_file_order;
  const bool is_pytorch_ssd = named.size() == 2 && named[0].name == "scores" && named[1].name == "boxes";
  HeadMatch head =
      corners_head(*ssd, probe, true, ssd->sees_background ? ssd->fit(is_pytorch_ssd) : LayoutMatch::Fit::possible);
  if (is_pytorch_ssd && ssd->rows == kVggRows)
    head.preprocessing = {Resize::stretch, {.mean = {123, 117, 104}, .deviation = {1, 1, 1}}};
  return head;
}

constexpr Preprocessing kSsdInput{Resize::stretch, {.mean = {127, 127, 127}, .deviation = {128, 128, 128}}};
constexpr Preprocessing kRetinaInput{Resize::letterbox_top_left,
                                     {.mean = {104, 117, 123}, .deviation = {1, 1, 1}, .padding = 0, .bgr = true}};

}  // namespace

constexpr Layout kUltraFace{"ultraface", kSsdInput, nullptr, find_ultraface, "face", 0.3F};
constexpr Layout kRetinaFace{"retinaface", kRetinaInput, nullptr, find_retinaface, "face", 0.4F};
constexpr Layout kRetinaFace1Mb{"retinaface-1mb", kRetinaInput, nullptr, find_retinaface_1mb, "face", 0.4F};
constexpr Layout kRetinaPlate{"retinaplate", kRetinaInput, nullptr, find_retinaplate, "license_plate", 0.4F};
constexpr Layout kSsd{"ssd", kSsdInput, nullptr, find_decoded_ssd, "", 0.45F};

}  // namespace gsttorch
