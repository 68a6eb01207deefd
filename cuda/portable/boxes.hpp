// The arithmetic that turns one row of a model's output into a box, and that compares two boxes.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "engine/core/box.hpp"
#include "engine/core/space.hpp"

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

// How to interpret the numbers in a family's tables.
struct DetectionFormat {
  Scoring scoring = Scoring::probabilities;
  int candidates = 0;
  int classes = 0;
  float box_scale_x = 1;  // From the model's coordinates to pixels of its input.
  float box_scale_y = 1;
  bool suppress = true;  // False for models that give each object once.
  float max_iou = 1;     // A model's own limit on overlap, which holds if it is stricter than the user's.
  BoxForm form = BoxForm::centre;
  Size grid_extent;  // The pixels that a grid's cells cover.
  // With Scoring::probabilities, a row may be a candidate for each of its best classes. There are at least as many.
  int classes_per_row = 1;
  bool is_rotated = false;  // Each row also has an angle. Its box is then a centre and a size.

  GSTTORCH_PORTABLE int candidates_per_row() const {
    return scoring == Scoring::sigmoid_pairs ? classes : classes_per_row;
  }
};

inline constexpr int kFinestStride = 8;

GSTTORCH_PORTABLE inline int cells_along(int pixels, int stride) {
  return (pixels + stride - 1) / stride;
}

// Where a batch's boxes and scores lie.
template <Space S>
struct DetectionTables {
  DetectionFormat format;
  Table<S> boxes;
  Table<S> scores;
  Table<S> angles;
};

// One row of a model's output.
struct Candidate {
  Box box;  // In pixels of the model's input, and before any rotation.
  float score = 0;
  int class_id = 0;
  int row = 0;
  float angle = 0;  // Clockwise about the centre, in radians.
};
static_assert(sizeof(Candidate) == 8 * sizeof(float), "The NMS kernel shuffles candidates word by word");

struct BoxLimits {
  float threshold = 0.25F;
  float iou_threshold = 0.7F;
  int max_detections = 300;
};

inline constexpr int kMaxDetections = 10000;

enum class CandidateStatus : std::uint8_t { rejected, accepted, not_a_number };

namespace detail {

// Sets the best class and its score. NaN anywhere among the scores makes the score NaN.
template <Space S>
GSTTORCH_PORTABLE void score_best_class(const DetectionTables<S>& tables, int image, float threshold, Candidate& out) {
  const DetectionFormat& format = tables.format;
  const int first = format.scoring == Scoring::objectness ? 1 : 0;
  const float objectness = first == 1 ? tables.scores.at(image, out.row, 0) : 1.0F;
  out.score = objectness;
  if (objectness <= threshold) return;  // Saves reading the classes of nearly every row.

  float best = -INFINITY;
  bool has_nan = false;
  // A GPU loads a group of scores before it uses any, so that their latencies overlap. The last class fills up the
  // group.
  constexpr int kGroup = S == Space::device ? 16 : 1;
  for (int start = 0; start < format.classes; start += kGroup) {
    std::array<float, kGroup> values{};
    for (int i = 0; i < kGroup; ++i) {
      values[i] = tables.scores.at(image, out.row, first + std::min(start + i, format.classes - 1));
    }
    for (int i = 0; i < kGroup; ++i) {
      has_nan = has_nan || std::isnan(values[i]);
      if (values[i] > best) {
        best = values[i];
        out.class_id = start + i;
      }
    }
  }
  if (format.scoring == Scoring::softmax) {
    float total = 0;
    for (int id = 0; id <= format.classes; ++id) total += expf(tables.scores.at(image, out.row, id) - best);
    has_nan = has_nan || tables.scores.at(image, out.row, format.classes) == INFINITY;
    best = 1 / total;
  }
  out.score = has_nan ? NAN : best * objectness;
}

// Sets the class that has the candidate's rank in its row, or else a better one that is not over the threshold either.
template <Space S>
GSTTORCH_PORTABLE void score_ranked_class(const DetectionTables<S>& tables, int image, float threshold,
                                          Candidate& out) {
  const DetectionFormat& format = tables.format;
  Candidate found{.row = out.row / format.classes_per_row};
  score_best_class(tables, image, threshold, found);
  for (int rank = out.row % format.classes_per_row; rank > 0 && found.score > threshold; --rank) {
    const Candidate last = found;
    found.score = -INFINITY;
    for (int id = 0; id < format.classes; ++id) {
      const float value = tables.scores.at(image, found.row, id);
      if (value > found.score && (value < last.score || (value == last.score && id > last.class_id))) {
        found.score = value;
        found.class_id = id;
      }
    }
  }
  out.score = found.score;
  out.class_id = found.class_id;
}

// The same for any scoring. An id that names no class makes the score NaN too.
template <Space S>
GSTTORCH_PORTABLE void score(const DetectionTables<S>& tables, int image, float threshold, Candidate& out) {
  const DetectionFormat& format = tables.format;
  if (format.scoring == Scoring::sigmoid_pairs) {
    out.class_id = out.row % format.classes;
    const float logit = tables.scores.at(image, out.row / format.classes, out.class_id);
    out.score = logit == INFINITY ? NAN : 1 / (1 + expf(-logit));
  } else if (format.scoring == Scoring::given) {
    out.score = tables.scores.at(image, out.row, 0);
    const float id = tables.scores.at(image, out.row, 1);
    if (id >= 0 && id < static_cast<float>(format.classes)) {
      out.class_id = static_cast<int>(id);
    } else if (out.score > threshold) {
      out.score = NAN;
    }
  } else if (format.classes_per_row > 1) {
    score_ranked_class(tables, image, threshold, out);
  } else {
    score_best_class(tables, image, threshold, out);
  }
}

// Rows run through the finest grid first, and each further grid has twice the stride.
GSTTORCH_PORTABLE inline std::array<float, 4> decode_grid_box(const std::array<float, 4>& box, int row, Size extent) {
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
GSTTORCH_PORTABLE void decode_box(const DetectionTables<S>& tables, int image, Candidate& out) {
  const DetectionFormat& format = tables.format;
  const int row = out.row / format.candidates_per_row();
  std::array<float, 4> box{};
  for (int i = 0; i < 4; ++i)
    box[i] = tables.boxes.at(image, row, i) * (i % 2 == 0 ? format.box_scale_x : format.box_scale_y);
  if (format.form == BoxForm::grid) box = decode_grid_box(box, row, format.grid_extent);
  if (format.is_rotated) out.angle = tables.angles.at(image, row, 0);
  if (format.form != BoxForm::corners || format.is_rotated) {
    box = {box[0] - box[2] * 0.5F, box[1] - box[3] * 0.5F, box[0] + box[2] * 0.5F, box[1] + box[3] * 0.5F};
  }
  out.box = {box[0], box[1], box[2], box[3]};
}

}  // namespace detail

// Reads one candidate. `wanted` has a byte for each class.
template <Space S>
GSTTORCH_PORTABLE CandidateStatus read_candidate(const DetectionTables<S>& tables, int image, int row, float threshold,
                                                 Pointer<const std::uint8_t, S> wanted, Candidate& out) {
  out = {.row = row};
  detail::score(tables, image, threshold, out);
  if (!std::isfinite(out.score)) return CandidateStatus::not_a_number;
  if (out.score <= threshold || wanted.get()[out.class_id] == 0) return CandidateStatus::rejected;
  detail::decode_box(tables, image, out);
  const bool is_finite = std::isfinite(out.box.left + out.box.top + out.box.right + out.box.bottom + out.angle);
  return is_finite ? CandidateStatus::accepted : CandidateStatus::not_a_number;
}

// The order of results. The row breaks ties, so that every device gives the same order.
GSTTORCH_PORTABLE inline bool outranks(const Candidate& a, const Candidate& b) {
  return a.score > b.score || (a.score == b.score && a.row < b.row);
}

GSTTORCH_PORTABLE inline bool suppresses(const Candidate& kept, const Candidate& other, float iou_threshold) {
  if (kept.class_id != other.class_id) return false;
  const Box& a = kept.box;
  const Box& b = other.box;
  const float width = fmaxf(fminf(a.right, b.right) - fmaxf(a.left, b.left), 0);
  const float height = fmaxf(fminf(a.bottom, b.bottom) - fmaxf(a.top, b.top), 0);
  const float shared = width * height;
  const float areas = a.area() + b.area();
  // Rounding can take the ratio of two equal boxes past 1, which a threshold of 1 must still let through.
  return shared > 0 && fminf(shared / (areas - shared), 1) > iou_threshold;
}

}  // namespace gsttorch
