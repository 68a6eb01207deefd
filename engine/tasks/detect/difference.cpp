#include "engine/tasks/detect/difference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "engine/model/output_difference.hpp"

namespace gsttorch {
namespace {

using Column = std::vector<float>;
using Columns = std::vector<Column>;

int score_columns(const DetectionFormat& format) {
  if (format.scoring == Scoring::given) return 1;
  return format.classes + (format.scoring == Scoring::objectness || format.scoring == Scoring::softmax ? 1 : 0);
}

// Some columns of a table, from both runs.
struct ColumnGroup {
  Columns found;
  Columns expected;
};

class RunComparison {
 public:
  RunComparison(const OutputMapping& mapping, const std::vector<PlainTensor>& found,
                const std::vector<PlainTensor>& expected)
      : mapping_(mapping),
        found_(found),
        expected_(expected),
        rows_(mapping.rows()),
        // A model that needs no NMS ranks its candidates, and rounding reorders them.
        is_ranked_(!mapping.format.suppress || mapping.format.scoring == Scoring::given),
        exchanged_rows_(is_ranked_ ? filled_rows() / kRowsForEachExchange : 0) {}

  double worst() const {
    // A box's position depends mostly on its grid cell, which would hide an error in its size.
    double worst = std::max({difference_of(group(mapping_.boxes, 0, 2)), difference_of(group(mapping_.boxes, 2, 4)),
                             difference_of(group(mapping_.scores, 0, score_columns(mapping_.format)), true)});
    for (const ColumnGroup& further : further_groups()) {
      const double by_column = difference_of(further);
      // One row that enters or leaves a top-k can shift a whole sorted column of class ids, so rows get a say too.
      const bool pairs_rows = is_ranked_ && by_column > 0 && std::isfinite(by_column + worst);
      worst = std::max(worst, pairs_rows ? std::min(by_column, paired_difference_of(further)) : by_column);
    }
    if (mapping_.extras.format.mask_form != MaskForm::prototypes) return worst;
    const int prototypes = mapping_.extras.prototypes.output;
    return std::max(worst, tensor_difference(found_.at(prototypes), expected_.at(prototypes)));
  }

 private:
  // Rounding decides which candidates are the last to enter a top-k, for about one row in this many.
  static constexpr int kRowsForEachExchange = 50;

  int filled_rows() const {
    if (mapping_.format.scoring != Scoring::given) return rows_;
    const Column scores = group(mapping_.scores, 0, 1).expected.front();
    return static_cast<int>(std::ranges::count_if(scores, [](float score) { return score > 0; }));
  }

  // One large box in place of a small one would outweigh the errors of all other rows.
  void forgive_exchanged_rows(Column& found, const Column& expected) const {
    std::vector<int> rows(found.size());
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::nth_element(rows, rows.begin() + exchanged_rows_, std::greater(),
                             [&](int row) { return std::abs(found[row] - expected[row]); });
    for (int i = 0; i < exchanged_rows_; ++i) found[rows[i]] = expected[rows[i]];
  }

  void add_column(ColumnGroup& group, const TableLocation& table, int column) const {
    const auto read = [&](const std::vector<PlainTensor>& outputs) {
      const std::vector<float>& all = outputs.at(table.output).values;
      Column values(rows_);
      for (int row = 0; row < rows_; ++row)
        values[row] = all.at(table.offset + row * table.row_stride + column * table.column_stride);
      return values;
    };
    group.found.push_back(read(found_));
    group.expected.push_back(read(expected_));
  }

  ColumnGroup group(const TableLocation& table, int first, int end) const {
    ColumnGroup columns;
    for (int column = first; column < end; ++column) add_column(columns, table, column);
    return columns;
  }

  // All columns but the boxes and the scores, by their scales: class ids, fractions such as a keypoint's visibility,
  // and all others.
  std::array<ColumnGroup, 3> further_groups() const {
    std::array<ColumnGroup, 3> groups;
    const auto add_by_scale = [&](const TableLocation& table, int first, int end, int step) {
      for (int column = first; column < end; column += step) {
        const bool is_fraction = std::ranges::all_of(group(table, column, column + 1).expected.front(),
                                                     [](float value) { return value >= 0 && value <= 1; });
        add_column(groups[is_fraction ? 1 : 2], table, column);
      }
    };
    const TableLocation& boxes = mapping_.boxes;
    if (boxes.output == mapping_.scores.output) {
      int first = 4 + score_columns(mapping_.format);
      if (mapping_.format.scoring == Scoring::given) add_column(groups[0], boxes, first++);
      add_by_scale(boxes, first, static_cast<int>(expected_.at(boxes.output).values.size() / rows_), 1);
    } else if (mapping_.format.is_rotated) {
      add_by_scale(mapping_.angles, 0, 1, 1);
    }
    const auto& [format, keypoints, masks, prototypes, input, rounding] = mapping_.extras;
    if (keypoints.output != boxes.output) add_by_scale(keypoints, 0, format.keypoint_words(), 1);
    if (format.has_masks() && masks.output != boxes.output) {
      // A row's own grid may have a million cells, so a sample of them stands for all.
      constexpr int kMostColumns = 251;
      const int columns = format.mask_form == MaskForm::prototypes ? format.prototypes
                                                                   : format.mask_size.width * format.mask_size.height;
      add_by_scale(masks, 0, columns, columns / kMostColumns + 1);
    }
    return groups;
  }

  // Exchanged rows have nearly equal scores, so those need no allowance.
  double difference_of(ColumnGroup group, bool are_scores = false) const {
    RelativeError error;
    for (std::size_t i = 0; i < group.found.size(); ++i) {
      if (!all_finite(group.found[i])) return INFINITY;
      if (is_ranked_) {
        std::ranges::sort(group.found[i]);
        std::ranges::sort(group.expected[i]);
        if (!are_scores && all_finite(group.expected[i])) forgive_exchanged_rows(group.found[i], group.expected[i]);
      }
      error.add(group.found[i], group.expected[i]);
    }
    return error.value();
  }

  static double squared_distance(const ColumnGroup& group, int found_row, int expected_row) {
    double sum = 0;
    for (std::size_t i = 0; i < group.found.size(); ++i)
      sum += std::pow(group.found[i][found_row] - group.expected[i][expected_row], 2);
    return sum;
  }

  // Pairs each row that is not padding with the found row that has the nearest box, and gives the median difference.
  double paired_difference_of(const ColumnGroup& further) const {
    constexpr int kMaxRankChange = 300;
    const ColumnGroup boxes = group(mapping_.boxes, 0, 4);
    const Column scores = group(mapping_.scores, 0, 1).expected.front();
    std::vector<double> distances;
    for (int row = 0; row < rows_; ++row) {
      if (scores[row] <= 0) continue;
      // One box may have several rows, each with another class.
      std::pair<double, double> nearest{INFINITY, INFINITY};
      for (int other = std::max(0, row - kMaxRankChange); other < std::min(rows_, row + kMaxRankChange); ++other) {
        const double apart = squared_distance(boxes, other, row);
        if (apart <= nearest.first) nearest = std::min(nearest, {apart, squared_distance(further, other, row)});
      }
      distances.push_back(nearest.second);
    }
    if (distances.empty()) return 0;
    std::ranges::sort(distances);
    double spread = RelativeError::kMinSpread;
    for (const Column& column : further.expected) spread += RelativeError::spread_of(column) / rows_;
    return std::sqrt(distances[distances.size() / 2] / spread);
  }

  const OutputMapping& mapping_;
  const std::vector<PlainTensor>& found_;
  const std::vector<PlainTensor>& expected_;
  int rows_;
  bool is_ranked_;
  int exchanged_rows_;
};

}  // namespace

double detection_difference(const OutputMapping& mapping, const std::vector<PlainTensor>& found,
                            const std::vector<PlainTensor>& expected) {
  return RunComparison(mapping, found, expected).worst();
}

}  // namespace gsttorch
