#include "engine/tasks/detect/difference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace gsttorch {
namespace {

int score_columns(const HeadRules& rules) {
  if (rules.scoring == Scoring::given) return 1;
  return rules.classes + (rules.scoring == Scoring::objectness || rules.scoring == Scoring::softmax ? 1 : 0);
}

std::vector<double> column_of(const std::vector<PlainTensor>& outputs, const TablePlan& table, int column, int rows) {
  std::vector<double> values(rows);
  const std::vector<float>& all = outputs.at(table.output).values;
  for (int row = 0; row < rows; ++row)
    values[row] = all.at(table.offset + row * table.row_stride + column * table.column_stride);
  return values;
}

}  // namespace

double difference(const HeadPlan& head, const std::vector<PlainTensor>& found,
                  const std::vector<PlainTensor>& expected) {
  const int rows = head.rules.candidates / (head.rules.scoring == Scoring::sigmoid_pairs ? head.rules.classes : 1);
  const auto over = [&](const TablePlan& table, int first, int end) -> double {
    double apart = 0;
    double spread = 1e-12;
    for (int column = first; column < end; ++column) {
      std::vector<double> ours = column_of(found, table, column, rows);
      std::vector<double> theirs = column_of(expected, table, column, rows);
      if (!std::isfinite(std::reduce(ours.begin(), ours.end()))) return INFINITY;
      // A model that needs no suppression ranks its candidates, and rounding reorders them.
      if (!head.rules.suppress || head.rules.scoring == Scoring::given) {
        std::ranges::sort(ours);
        std::ranges::sort(theirs);
      }
      const double mean = std::reduce(theirs.begin(), theirs.end()) / rows;
      for (std::size_t row = 0; row < ours.size(); ++row) {
        apart += std::pow(ours[row] - theirs[row], 2);
        spread += std::pow(theirs[row] - mean, 2) + std::pow(mean / 10, 2);  // A column may hardly vary.
      }
    }
    return std::sqrt(apart / spread);
  };
  // Where a box is depends mostly on its cell, which would hide an error in its size.
  return std::max({over(head.boxes, 0, 2), over(head.boxes, 2, 4), over(head.scores, 0, score_columns(head.rules))});
}

double typical_difference(const HeadPlan& head, const Trial& found, const Trial& expected, double enough) {
  std::array<double, 7> differences{};
  for (int picture = 0; picture < std::ssize(differences); ++picture) {
    const double apart = differences[picture] = difference(head, found(picture), expected(picture));
    if (!std::isfinite(apart) || (picture == 0 && apart <= enough)) return apart;
  }
  std::ranges::sort(differences);
  return differences[differences.size() / 2];
}

}  // namespace gsttorch
