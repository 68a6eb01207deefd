#include "engine/tasks/detect/difference.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "engine/model/planning.hpp"
#include "tests/support/raw_task.hpp"

namespace gsttorch::test::difference_test {
namespace {

std::vector<PlainTensor> with_score_off_by(float error) {
  return {{{1, 2}, {0.2F + error, 0.8F}}};
}

// Of a model that is off by `usual`, except on the images named.
double typical(float usual, const std::map<int, float>& odd = {}) {
  const auto found = [&](int image) { return with_score_off_by(odd.contains(image) ? odd.at(image) : usual); };
  return typical_difference(RawTask(1), found, [](int /*image*/) { return with_score_off_by(0); }, kRoundingDifference);
}

TEST(TypicalDifference, ForgivesTheOddImage) {
  EXPECT_LT(typical(0.001F, {{0, 0.3F}, {3, 0.3F}, {4, 0.3F}}), kRoundingDifference);
}

TEST(TypicalDifference, DoesNotForgiveMostImages) {
  EXPECT_GT(typical(0.3F, {{1, 0}, {3, 0}, {4, 0}}), kRoundingDifference);
}

TEST(TypicalDifference, DoesNotForgiveOneNotANumber) {
  EXPECT_EQ(typical(0, {{0, NAN}}), INFINITY);
  EXPECT_EQ(typical(0, {{0, 0.3F}, {5, NAN}}), INFINITY);
}

TEST(TypicalDifference, RunsOneImageIfThatAgrees) {
  int runs = 0;
  const auto counted = [&](int /*image*/) {
    ++runs;
    return with_score_off_by(0);
  };
  EXPECT_EQ(typical_difference(RawTask(1), counted, counted, kRoundingDifference), 0);
  EXPECT_EQ(runs, 2);
}

// Each row has a box, a score, a second score or a class id, and a keypoint's x, y and visibility.
constexpr int kRows = 100;
constexpr int kColumns = 9;

OutputMapping mapping_for(Scoring scoring) {
  return {.format = {.scoring = scoring, .candidates = kRows, .classes = 2},
          .boxes = {.row_stride = kColumns, .column_stride = 1},
          .scores = {.offset = 4, .row_stride = kColumns, .column_stride = 1}};
}

std::vector<PlainTensor> random_rows(Scoring scoring) {
  std::mt19937 random(1);
  const auto below = [&](unsigned limit) { return static_cast<float>(random() % limit); };
  std::vector<float> values;
  for (int row = 0; row < kRows; ++row) {
    values.insert(values.end(),
                  {below(640), below(640), below(99), below(99), 1 - static_cast<float>(row) / kRows,
                   scoring == Scoring::given ? below(80) : below(99) / 99, below(640), below(640), below(99) / 99});
  }
  return {{{1, kRows, kColumns}, values}};
}

TEST(DetectionDifference, SeesAnErrorInAnyColumn) {
  for (const Scoring scoring : {Scoring::probabilities, Scoring::given}) {
    const std::vector<PlainTensor> expected = random_rows(scoring);
    EXPECT_EQ(detection_difference(mapping_for(scoring), expected, expected), 0);
    for (int column = 0; column < kColumns; ++column) {
      std::vector<PlainTensor> found = expected;
      for (int row = 0; row < kRows; ++row) found[0].values[row * kColumns + column] *= 0.8F;
      EXPECT_GT(detection_difference(mapping_for(scoring), found, expected), kRoundingDifference) << column;
      found[0].values[column] = NAN;
      EXPECT_EQ(detection_difference(mapping_for(scoring), found, expected), INFINITY) << column;
    }
  }
}

TEST(DetectionDifference, ForgivesRankedRowsThatSwapOrChangeTheirClass) {
  const std::vector<PlainTensor> expected = random_rows(Scoring::given);
  std::vector<PlainTensor> found = expected;
  std::vector<float>& values = found[0].values;
  std::ranges::rotate(values, values.begin() + std::ptrdiff_t{3} * kColumns);
  for (int row = 0; row < kRows; row += 10) values[row * kColumns + 5] = 0;
  EXPECT_LT(detection_difference(mapping_for(Scoring::given), found, expected), kReorderingDifference);
}

TEST(DetectionDifference, ForgivesAFewExchangedRowsOfAFullList) {
  const auto with_large_boxes = [](int large, int filled) {
    std::vector<PlainTensor> rows = random_rows(Scoring::given);
    for (int row = 0; row < kRows; ++row) {
      const std::span values = std::span(rows[0].values).subspan(std::size_t{kColumns} * row, kColumns);
      values[2] = values[3] = row < large ? 64 : 32;
      if (row >= filled) std::ranges::fill(values, 0);
    }
    return rows;
  };
  const auto difference = [&](int exchanged, int filled) {
    return detection_difference(mapping_for(Scoring::given), with_large_boxes(5 + exchanged, filled),
                                with_large_boxes(5, filled));
  };
  EXPECT_EQ(difference(2, kRows), 0);
  EXPECT_GT(difference(3, kRows), kRoundingDifference);
  EXPECT_GT(difference(1, 10), kRoundingDifference);

  std::vector<PlainTensor> one_sure = random_rows(Scoring::given);
  for (int row = 1; row < kRows; ++row) one_sure[0].values[row * kColumns + 4] = 0.01F;
  std::vector<PlainTensor> less_sure = one_sure;
  less_sure[0].values[4] = 0.3F;
  EXPECT_GT(detection_difference(mapping_for(Scoring::given), less_sure, one_sure), kRoundingDifference);
}

}  // namespace
}  // namespace gsttorch::test::difference_test
