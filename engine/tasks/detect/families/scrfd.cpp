// InsightFace's SCRFD. For each grid it gives scores [batch, anchors, 1], the distances from a cell's corner to a box's
// four sides [batch, anchors, 4], in cells, and perhaps five landmarks.
#include "engine/tasks/detect/anchors.hpp"
#include "engine/tasks/detect/families.hpp"

namespace gsttorch {
namespace {

std::optional<HeadMatch> find_scrfd_on(const std::vector<AnchorGrid>& grids, const ProbeOutputs& probe,
                                       LayoutMatch::Fit fit) {
  const bool has_landmarks = probe.outputs.size() == 3 * grids.size();
  if (!has_landmarks && probe.outputs.size() != 2 * grids.size()) return std::nullopt;
  std::vector<int> scores;
  std::vector<int> distances;
  std::vector<int> landmarks;
  for (const AnchorGrid& grid : grids) {
    const std::int64_t rows = anchors_of({grid}, probe.input, 0).count();
    const std::vector<int> score = outputs_shaped(probe, rows, 1);
    const std::vector<int> distance = outputs_shaped(probe, rows, 4);
    const std::vector<int> points = outputs_shaped(probe, rows, 10);
    if (score.size() != 1 || distance.size() != 1 || !Matrix(probe, score[0]).holds_probabilities(0, 1) ||
        (has_landmarks && points.size() != 1))
      return std::nullopt;
    scores.insert(scores.end(), score[0]);
    distances.insert(distances.end(), distance[0]);
    if (has_landmarks) landmarks.insert(landmarks.end(), points[0]);
  }
  const auto decode = [=, anchors = anchors_of(grids, probe.input, 0)](std::span<const tracing::Value> outputs) {
    using tracing::call;
    const tracing::Value all = stacked_rows(outputs, distances);
    const auto corner = [&](int column, float sign) {
      const tracing::Value reach =
          call("aten::mul.Tensor", {columns_of(all, column, column + 2), pairs_of(anchors.sizes, sign, sign)});
      return call("aten::add.Tensor", {reach, pairs_of(anchors.centres)});
    };
    tracing::Values results{call("aten::cat", {tracing::Values{corner(0, -1), corner(2, 1)}, 2}),
                            stacked_rows(outputs, scores)};
    if (has_landmarks) results.push_back(points_from_offsets(stacked_rows(outputs, landmarks), anchors, 1));
    return results;
  };
  return HeadMatch{decode, read_corners_and_scores, fit};
}

std::optional<HeadMatch> find_scrfd(const ProbeOutputs& probe) {
  std::optional<HeadMatch> head =
      find_scrfd_on({{8, {8, 8}}, {16, {16, 16}}, {32, {32, 32}}}, probe, LayoutMatch::Fit::typical);
  if (head) return head;
  // FCOS has these grids too, and InsightFace's model with them finds people.
  return find_scrfd_on({{8, {8}}, {16, {16}}, {32, {32}}, {64, {64}}, {128, {128}}}, probe,
                       LayoutMatch::Fit::plausible);
}

}  // namespace

constexpr Layout kScrfd{
    .name = "scrfd",
    .preprocessing = {Resize::letterbox_top_left,
                      {.mean = {127.5F, 127.5F, 127.5F}, .deviation = {128, 128, 128}, .padding = 0}},
    .find_head = find_scrfd,
    .label = "face",
    .iou_threshold = 0.4F};

}  // namespace gsttorch
