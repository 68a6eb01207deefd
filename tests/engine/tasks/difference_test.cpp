#include "engine/tasks/detect/difference.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

namespace gsttorch {
namespace {

// Two boxes of one class.
constexpr HeadPlan kHead{.rules = {.candidates = 2, .classes = 1},
                         .boxes = {.row_stride = 5, .column_stride = 1},
                         .scores = {.offset = 4, .row_stride = 5, .column_stride = 1}};

std::vector<PlainTensor> with_score_off_by(float error) {
  return {{{1, 2, 5}, {10, 10, 5, 5, 0.2F + error, 50, 50, 20, 20, 0.8F}}};
}

// Of a model that is off by `usual`, except on the pictures named.
double typical(float usual, const std::map<int, float>& odd = {}) {
  const auto found = [&](int picture) { return with_score_off_by(odd.contains(picture) ? odd.at(picture) : usual); };
  return typical_difference(kHead, found, [](int /*picture*/) { return with_score_off_by(0); }, kRoundingDifference);
}

TEST(TypicalDifference, ForgivesTheOddPicture) {
  EXPECT_LT(typical(0.001F, {{0, 0.3F}, {3, 0.3F}, {4, 0.3F}}), kRoundingDifference);
}

TEST(TypicalDifference, DoesNotForgiveMostPictures) {
  EXPECT_GT(typical(0.3F, {{1, 0}, {3, 0}, {4, 0}}), kRoundingDifference);
}

TEST(TypicalDifference, DoesNotForgiveOneNotANumber) {
  EXPECT_EQ(typical(0, {{0, NAN}}), INFINITY);
  EXPECT_EQ(typical(0, {{0, 0.3F}, {5, NAN}}), INFINITY);
}

TEST(TypicalDifference, RunsOnePictureIfThatAgrees) {
  int runs = 0;
  const auto counted = [&](int /*picture*/) {
    ++runs;
    return with_score_off_by(0);
  };
  EXPECT_EQ(typical_difference(kHead, counted, counted, kRoundingDifference), 0);
  EXPECT_EQ(runs, 2);
}

}  // namespace
}  // namespace gsttorch
