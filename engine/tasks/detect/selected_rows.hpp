// Heads for models that give one box, one score and one class in each row, in whatever outputs and order. All of them
// make the rows of the end2end layout, followed by any masks and keypoints. A sample picture seldom has any boxes, so
// these go by names, shapes and types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/tasks/detect/layout.hpp"

namespace gsttorch {

struct RowSources {
  struct Column {
    std::size_t output = 0;  // In the file's order.
    int first = 0;
  };

  Column boxes;
  Column scores;
  Column classes;
  std::optional<std::size_t> count;  // The output that says how many rows are used.
  bool is_y_first = false;
  bool has_centres = false;       // A centre and a size, in place of two corners.
  bool may_be_fractions = false;  // Of the input. The boxes of each picture then show whether they are.
};

// Boxes [1,N,4], scores and classes [1,N] or [1,N,1], and perhaps their count.
std::optional<RowSources> in_separate_outputs(const ProbeOutputs& probe);
// Corners and score [1,N,5], and classes [1,N].
std::optional<RowSources> in_dets_and_labels(const ProbeOutputs& probe);
// One output [1,N,7] whose rows start with the picture's place in the batch.
std::optional<RowSources> in_numbered_rows(const ProbeOutputs& probe);
// Class, score and corners [1,N,6], and perhaps their count.
std::optional<RowSources> in_rows_with_class_first(const ProbeOutputs& probe);

// Names tell a family only in a file that has its exporter's, so the fit is never typical of any other.
HeadMatch head_for(const RowSources& sources, const ProbeOutputs& probe, LayoutMatch::Fit fit);
// Boxes [1,N,4] with y first, scores [1,C,N], and the result of ONNX's NonMaxSuppression for them.
std::optional<HeadMatch> find_indexed_rows(const ProbeOutputs& probe);

// For what these heads give.
std::optional<LayoutMatch> read_corner_rows(const ProbeOutputs& probe);

// Names are compared in lower case, and without TensorFlow's ":0".
bool has_input(const ProbeOutputs& probe, std::string_view name);
bool has_output(const ProbeOutputs& probe, std::string_view name);

}  // namespace gsttorch
