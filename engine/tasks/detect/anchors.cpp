#include "engine/tasks/detect/anchors.hpp"

#include <algorithm>
#include <utility>

#include "engine/tasks/detect/families.hpp"
#include "engine/tasks/detect/finding_extras.hpp"

namespace gsttorch {

void Anchors::add(Size cells, float cell_width, float cell_height, float offset, const std::vector<float>& sides) {
  for (int y = 0; y < cells.height; ++y) {
    for (int x = 0; x < cells.width; ++x) {
      for (const float side : sides) {
        centres.insert(centres.end(),
                       {(static_cast<float>(x) + offset) * cell_width, (static_cast<float>(y) + offset) * cell_height});
        sizes.insert(sizes.end(), {side, side});
      }
    }
  }
}

Size cells_of(Size input, int stride) {
  return {cells_along(input.width, stride), cells_along(input.height, stride)};
}

Anchors anchors_of(const std::vector<AnchorGrid>& grids, Size input, float offset) {
  Anchors anchors;
  for (const auto& [stride, sides] : grids)
    anchors.add(cells_of(input, stride), static_cast<float>(stride), static_cast<float>(stride), offset, sides);
  return anchors;
}

std::vector<AnchorGrid> ultraface_grids() {
  return {{8, {10, 16, 24}}, {16, {32, 48}}, {32, {64, 96}}, {64, {128, 192, 256}}};
}

std::vector<int> outputs_shaped(const ProbeOutputs& probe, std::int64_t rows, std::int64_t columns) {
  std::vector<int> positions;
  for (int i = 0; i < std::ssize(probe.outputs); ++i) {
    const Shape& shape = probe.outputs[i].shape;
    if (shape.size() != 3) return {};
    if (shape == Shape{1, rows, columns}) positions.push_back(i);
  }
  return positions;
}

tracing::Value pairs_of(std::vector<float> values, float x_factor, float y_factor) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= i % 2 == 0 ? x_factor : y_factor;
  return tracing::real_tensor(values, {1, std::ssize(values) / 2, 2});
}

tracing::Value columns_of(const tracing::Value& table, int first, int end) {
  return tracing::call("aten::slice.Tensor", {table, 2, first, end});
}

tracing::Value stacked_rows(std::span<const tracing::Value> outputs, const std::vector<int>& positions) {
  tracing::Values parts(positions.size());
  std::ranges::transform(positions, parts.begin(), [&](int position) { return outputs[position]; });
  return tracing::call("aten::cat", {parts, 1});
}

tracing::Value geometric_mean(const tracing::Value& a, const tracing::Value& b) {
  using tracing::call;
  return call("aten::sqrt",
              {call("aten::mul.Tensor", {call("aten::clamp", {a, 0.0, 1.0}), call("aten::clamp", {b, 0.0, 1.0})})});
}

tracing::Value boxes_from_offsets(const tracing::Value& offsets, const Anchors& anchors, const Variances& variances) {
  using tracing::call;
  const tracing::Value moves = call(
      "aten::mul.Tensor", {columns_of(offsets, 0, 2), pairs_of(anchors.sizes, variances.centre, variances.centre)});
  const tracing::Value logarithms =
      call("aten::mul.Tensor", {columns_of(offsets, 2, 4), pairs_of({variances.width, variances.height})});
  const tracing::Value centres = call("aten::add.Tensor", {moves, pairs_of(anchors.centres)});
  const tracing::Value sizes = call("aten::mul.Tensor", {call("aten::exp", {logarithms}), pairs_of(anchors.sizes)});
  return call("aten::cat", {tracing::Values{centres, sizes}, 2});
}

tracing::Value points_from_offsets(const tracing::Value& offsets, const Anchors& anchors, float variance) {
  using tracing::call;
  const std::int64_t points = offsets.size(2) / 2;
  const auto for_each_point = [&](const tracing::Value& pairs) {
    return call("aten::repeat", {pairs, Shape{1, 1, points}});
  };
  const tracing::Value moves =
      call("aten::mul.Tensor", {offsets, for_each_point(pairs_of(anchors.sizes, variance, variance))});
  return reshape(call("aten::add.Tensor", {moves, for_each_point(pairs_of(anchors.centres))}),
                 {1, anchors.count(), points, 2});
}

std::optional<LayoutMatch> read_centres_and_scores(const ProbeOutputs& results) {
  const Matrix boxes(results, 0);
  const Matrix scores(results, 1);
  if (!scores.holds_probabilities(0, scores.columns)) return std::nullopt;
  DetectionFormat format{Scoring::probabilities, boxes.rows, scores.columns};
  use_several_classes(format);
  LayoutMatch match{{format, boxes.from_column(0), scores.from_column(0)}};
  read_extra_outputs(results, match.mapping);
  return match;
}

std::optional<LayoutMatch> read_corners_and_scores(const ProbeOutputs& results) {
  std::optional<LayoutMatch> match = read_centres_and_scores(results);
  if (match) match->mapping.format.form = BoxForm::corners;
  return match;
}

}  // namespace gsttorch
