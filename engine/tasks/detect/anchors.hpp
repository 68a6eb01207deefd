// What the heads of anchor-based families share: their anchors, and the arithmetic that turns offsets into boxes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

// A grid over the input. Each of its cells has a square anchor of each of these sides, in pixels.
struct AnchorGrid {
  int stride = 0;
  std::vector<float> sides;
};

// An x and a y for each anchor, in pixels. They run grid by grid, and then line by line.
struct Anchors {
  std::vector<float> centres;
  std::vector<float> sizes;

  std::int64_t count() const { return std::ssize(centres) / 2; }
  // Adds a grid of that many cells. The anchors lie at `offset` within a cell, as a fraction of its width and height.
  void add(Size cells, float cell_width, float cell_height, float offset, const std::vector<float>& sides);
};

// A grid's cells cover the whole input, so the last ones may reach past it.
Size cells_of(Size input, int stride);
Anchors anchors_of(const std::vector<AnchorGrid>& grids, Size input, float offset);

// The grids of UltraFace, which the first YuNet and some small RetinaFaces share.
std::vector<AnchorGrid> ultraface_grids();

// The positions of the outputs of [1, rows, columns]. Empty unless all outputs have three dimensions, so that the
// positions hold both in the file and in `probe.outputs`.
std::vector<int> outputs_shaped(const ProbeOutputs& probe, std::int64_t rows, std::int64_t columns);

// Tensor code for heads. Each tensor is [1, rows, columns].

// A constant with two columns, each multiplied by its factor.
tracing::Value pairs_of(std::vector<float> values, float x_factor = 1, float y_factor = 1);
tracing::Value columns_of(const tracing::Value& table, int first, int end);
// These outputs, one below the other.
tracing::Value stacked_rows(std::span<const tracing::Value> outputs, const std::vector<int>& positions);
tracing::Value geometric_mean(const tracing::Value& a, const tracing::Value& b);

// What a family multiplies its offsets by.
struct Variances {
  float centre = 0.1F;
  float width = 0.2F;
  float height = 0.2F;
};

// The first four columns move the anchors' centres, in units of their sizes, and scale those sizes by an exponential.
// Gives centres and sizes.
tracing::Value boxes_from_offsets(const tracing::Value& offsets, const Anchors& anchors, const Variances& variances);

// Each pair of columns moves a point from the anchors' centres, in units of their sizes times `variance`. Gives
// [1, rows, points, 2].
tracing::Value points_from_offsets(const tracing::Value& offsets, const Anchors& anchors, float variance);

// Read a head's results: boxes in pixels, a probability for each class, and perhaps landmarks.
std::optional<LayoutMatch> read_centres_and_scores(const ProbeOutputs& results);
std::optional<LayoutMatch> read_corners_and_scores(const ProbeOutputs& results);

}  // namespace gsttorch
