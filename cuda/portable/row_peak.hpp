// The best class in a row of scores. The CPU and the GPU share this code.
#pragma once

#include <cmath>

#include "engine/core/space.hpp"

namespace gsttorch {

// Where one image's scores lie. A classifier has one row, and a reader of text has one for each step.
struct ScoreRows {
  int rows = 1;
  int classes = 0;
  int row_stride = 0;
  int class_stride = 1;
  bool are_logits = false;

  GSTTORCH_PORTABLE int per_image() const { return rows * classes; }
};

// Two parts of a row can be merged in any order.
struct RowPeak {
  int best = -1;  // The first of the highest scores.
  float score = -INFINITY;
  float sum = 0;  // Of exp(other - score) over the row, for logits. It is NaN if the row held NaN or infinity.

  // A model may rule a class out with a logit of minus infinity.
  GSTTORCH_PORTABLE static RowPeak of(int index, float value) { return {index, value, value < INFINITY ? 1 : NAN}; }

  GSTTORCH_PORTABLE RowPeak merged(const RowPeak& other, bool are_logits) const {
    const bool is_higher = score > other.score || (score == other.score && best < other.best);
    RowPeak high = is_higher ? *this : other;
    const RowPeak& low = is_higher ? other : *this;
    high.sum += low.sum * (are_logits && low.score > -INFINITY ? expf(low.score - high.score) : 0);
    return high;
  }

  bool is_valid() const { return std::isfinite(score) && std::isfinite(sum); }
};

// The peak among the classes `first`, `first + step` and so on.
GSTTORCH_PORTABLE inline RowPeak peak_of_row(const float* row, const ScoreRows& layout, int first = 0, int step = 1) {
  RowPeak peak;
  for (int index = first; index < layout.classes; index += step)
    peak = peak.merged(RowPeak::of(index, row[static_cast<long>(index) * layout.class_stride]), layout.are_logits);
  return peak;
}

}  // namespace gsttorch
