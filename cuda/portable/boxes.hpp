// The arithmetic that turns one row of a model's output into a box, and that compares two boxes.
#pragma once

#include <cmath>
#include <cstdint>

#include "engine/core/frame.hpp"

namespace gsttorch {

// A table of floats for each image of a batch, with a row for each candidate.
template <Space S>
struct Table {
  Pointer<const float, S> data;
  std::ptrdiff_t image_stride = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 0;

  GSTTORCH_PORTABLE float at(int image, int row, int column) const {
    return data.get()[image * image_stride + row * row_stride + column * column_stride];
  }
};

enum class Scoring : std::uint8_t {
  probabilities,  // One probability for each class.
  objectness,     // The probability of any object, then one for each class.
  softmax,        // One logit for each class, then one for "nothing".
  sigmoid_pairs,  // One logit for each class, and each of them is a candidate of its own.
  given,          // A probability, then the id of its class.
};

enum class BoxForm : std::uint8_t {
  centre,   // Centre, then size.
  corners,  // Left, top, right and bottom.
  grid,     // The centre from the corner of the row's cell, then the size's logarithm, both in cells.
};

// What a family's numbers mean.
struct HeadRules {
  Scoring scoring = Scoring::probabilities;
  int candidates = 0;
  int classes = 0;
  float box_scale_x = 1;  // From the model's coordinates to pixels of its input.
  float box_scale_y = 1;
  bool suppress = true;  // False for models that give each object once.
  float most_iou = 1;    // A model's own limit on overlap, which holds if it is stricter than the user's.
  BoxForm form = BoxForm::centre;
  Size grid_extent;  // The pixels that a grid's cells cover.
};

inline constexpr int kFinestStride = 8;

GSTTORCH_PORTABLE inline int cells_along(int pixels, int stride) {
  return (pixels + stride - 1) / stride;
}

template <Space S>
struct Head {
  HeadRules rules;
  Table<S> boxes;
  Table<S> scores;
};

// A box in pixels of the model's input.
struct Candidate {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
  float score = 0;
  int class_id = 0;
  int row = 0;
};

struct Limits {
  float threshold = 0.25F;
  float iou_threshold = 0.7F;
  int max_detections = 300;
};

inline constexpr int kMostDetections = 10000;

enum class Verdict : std::uint8_t { rejected, accepted, not_a_number };

namespace detail {

// Sets the best class and its score. NaN anywhere among the scores makes the score NaN.
template <Space S>
GSTTORCH_PORTABLE void score_best_class(const Head<S>& head, int image, float threshold, Candidate& out) {
  const HeadRules& rules = head.rules;
  const int first = rules.scoring == Scoring::objectness ? 1 : 0;
  const float objectness = first == 1 ? head.scores.at(image, out.row, 0) : 1.0F;
  out.score = objectness;
  if (objectness <= threshold) return;  // Saves reading the classes of nearly every row.

  float best = -INFINITY;
  bool broken = false;
  for (int id = 0; id < rules.classes; ++id) {
    const float value = head.scores.at(image, out.row, first + id);
    broken = broken || std::isnan(value);
    if (value > best) {
      best = value;
      out.class_id = id;
    }
  }
  if (rules.scoring == Scoring::softmax) {
    float total = 0;
    for (int id = 0; id <= rules.classes; ++id) total += expf(head.scores.at(image, out.row, id) - best);
    broken = broken || head.scores.at(image, out.row, rules.classes) == INFINITY;
    best = 1 / total;
  }
  out.score = broken ? NAN : best * objectness;
}

// The same for any scoring. An id that names no class makes the score NaN too.
template <Space S>
GSTTORCH_PORTABLE void score(const Head<S>& head, int image, float threshold, Candidate& out) {
  const HeadRules& rules = head.rules;
  if (rules.scoring == Scoring::sigmoid_pairs) {
    out.class_id = out.row % rules.classes;
    const float logit = head.scores.at(image, out.row / rules.classes, out.class_id);
    out.score = logit == INFINITY ? NAN : 1 / (1 + expf(-logit));
  } else if (rules.scoring == Scoring::given) {
    out.score = head.scores.at(image, out.row, 0);
    const float id = head.scores.at(image, out.row, 1);
    if (id >= 0 && id < static_cast<float>(rules.classes)) {
      out.class_id = static_cast<int>(id);
    } else if (out.score > threshold) {
      out.score = NAN;
    }
  } else {
    score_best_class(head, image, threshold, out);
  }
}

// Rows run through the finest grid first, and each further grid has twice the stride.
GSTTORCH_PORTABLE inline std::array<float, 4> off_the_grid(const std::array<float, 4>& box, int row, Size extent) {
  for (int stride = kFinestStride;; stride *= 2) {
    const int across = cells_along(extent.width, stride);
    const int cells = across * cells_along(extent.height, stride);
    if (row < cells) {
      const int cell_y = row / across;
      const auto side = static_cast<float>(stride);
      return {(box[0] + static_cast<float>(row % across)) * side, (box[1] + static_cast<float>(cell_y)) * side,
              expf(box[2]) * side, expf(box[3]) * side};
    }
    row -= cells;
  }
}

template <Space S>
GSTTORCH_PORTABLE void place(const Head<S>& head, int image, Candidate& out) {
  const HeadRules& rules = head.rules;
  const int row = rules.scoring == Scoring::sigmoid_pairs ? out.row / rules.classes : out.row;
  std::array<float, 4> box{};
  for (int i = 0; i < 4; ++i)
    box[i] = head.boxes.at(image, row, i) * (i % 2 == 0 ? rules.box_scale_x : rules.box_scale_y);
  if (rules.form == BoxForm::grid) box = off_the_grid(box, row, rules.grid_extent);
  if (rules.form != BoxForm::corners) {
    box = {box[0] - box[2] * 0.5F, box[1] - box[3] * 0.5F, box[0] + box[2] * 0.5F, box[1] + box[3] * 0.5F};
  }
  out.left = box[0];
  out.top = box[1];
  out.right = box[2];
  out.bottom = box[3];
}

}  // namespace detail

// Reads one candidate. `wanted` has a byte for each class.
template <Space S>
GSTTORCH_PORTABLE Verdict read_candidate(const Head<S>& head, int image, int row, float threshold,
                                         Pointer<const std::uint8_t, S> wanted, Candidate& out) {
  out = {.row = row};
  detail::score(head, image, threshold, out);
  if (!std::isfinite(out.score)) return Verdict::not_a_number;
  if (out.score <= threshold || wanted.get()[out.class_id] == 0) return Verdict::rejected;
  detail::place(head, image, out);
  return std::isfinite(out.left + out.top + out.right + out.bottom) ? Verdict::accepted : Verdict::not_a_number;
}

// The order of results. The row breaks ties, so that every device gives the same order.
GSTTORCH_PORTABLE inline bool outranks(const Candidate& a, const Candidate& b) {
  return a.score > b.score || (a.score == b.score && a.row < b.row);
}

GSTTORCH_PORTABLE inline bool suppresses(const Candidate& kept, const Candidate& other, float iou_threshold) {
  if (kept.class_id != other.class_id) return false;
  const float width = fmaxf(fminf(kept.right, other.right) - fmaxf(kept.left, other.left), 0);
  const float height = fmaxf(fminf(kept.bottom, other.bottom) - fmaxf(kept.top, other.top), 0);
  const float shared = width * height;
  const float areas =
      (kept.right - kept.left) * (kept.bottom - kept.top) + (other.right - other.left) * (other.bottom - other.top);
  // Rounding can take the ratio of two equal boxes past 1, which a threshold of 1 must still let through.
  return shared > 0 && fminf(shared / (areas - shared), 1) > iou_threshold;
}

}  // namespace gsttorch
