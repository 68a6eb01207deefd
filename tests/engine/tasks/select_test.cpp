#include "engine/tasks/detect/select.hpp"
#include "tests/support/common.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatEq;
using testing::IsEmpty;

// Rows of centre, size, objectness and two class scores.
SelectedBoxes select_rows(const std::vector<float>& rows, const BoxFilter& filter) {
  const OutputMapping mapping =
      match_layout(std::array{std::string("yolov5")}, {filled({{1, std::ssize(rows) / 7, 7}}), {640, 640}}).second;
  return select_on_cpu(mapping.bind(Outputs<Space::host>{HostPointer<const float>(rows.data())}), 0, filter);
}

std::vector<int> rows_of(const SelectedBoxes& selected) {
  std::vector<int> rows;
  rows.reserve(selected.boxes.size());
  for (const Candidate& box : selected.boxes) rows.push_back(box.row);
  return rows;
}

std::vector<float> crowd() {
  return {50,  50, 20, 20, 1,    0.8F, 0,     // 0: suppressed by 1
          51,  50, 20, 20, 1,    0.9F, 0,     // 1
          51,  50, 20, 20, 1,    0.5F, 0.7F,  // 2: the same place, another class
          200, 50, 20, 20, 0.5F, 0.5F, 0,     // 3: exactly at the threshold
          300, 50, 20, 10, 0.5F, 0.8F, 0};    // 4
}

TEST(Select, SuppressesWithinAClassOnly) {
  const SelectedBoxes selected = select_rows(crowd(), {{}, {1, 1}});
  EXPECT_THAT(rows_of(selected), ElementsAre(1, 2, 4));
  EXPECT_THAT(selected.boxes.back(), FieldsAre(Box{290, 45, 310, 55}, FloatEq(0.4F), 0, 4, 0));
}

TEST(Select, ObeysEachLimit) {
  EXPECT_THAT(rows_of(select_rows(crowd(), {{0.75F, 0.7F, 300}, {1, 1}})), ElementsAre(1));
  EXPECT_THAT(rows_of(select_rows(crowd(), {{0.25F, 0.95F, 300}, {1, 1}})), ElementsAre(1, 0, 2, 4));
  EXPECT_THAT(rows_of(select_rows(crowd(), {{0.25F, 0.7F, 2}, {1, 1}})), ElementsAre(1, 2));
}

TEST(Select, FiltersClassesBeforeCounting) {
  EXPECT_THAT(rows_of(select_rows(crowd(), {{0.25F, 0.7F, 1}, {0, 1}})), ElementsAre(2));
}

TEST(Select, TellsNanFromAnEmptyScene) {
  EXPECT_FALSE(select_rows({1, 1, 1, 1, 0, 0, 0}, {{}, {1, 1}}).not_a_number);
  for (int column = 0; column < 7; ++column) {
    std::vector<float> row{9, 9, 9, 9, 1, 1, 0};
    row[column] = NAN;
    const SelectedBoxes selected = select_rows(row, {{}, {1, 1}});
    EXPECT_TRUE(selected.not_a_number) << column;
    EXPECT_THAT(selected.boxes, IsEmpty());
  }
}

// The textbook way: take the best box left, and strike out those of its class that overlap it too much.
std::vector<int> plain_nms(const std::vector<float>& rows, const BoxLimits& limits) {
  const auto at = [&](int row, int column) { return static_cast<double>(rows[row * 7 + column]); };
  const auto score = [&](int row) { return at(row, 4) * std::max(at(row, 5), at(row, 6)); };
  const auto overlap = [&](int a, int b, int axis) {
    const double reach = (at(a, axis + 2) + at(b, axis + 2)) / 2 - std::abs(at(a, axis) - at(b, axis));
    return std::clamp(reach, 0.0, std::min(at(a, axis + 2), at(b, axis + 2)));
  };
  std::vector<int> left;
  for (int row = 0; row < std::ssize(rows) / 7; ++row) {
    if (score(row) > limits.threshold) left.push_back(row);
  }
  std::vector<int> kept;
  while (!left.empty() && std::ssize(kept) < limits.max_detections) {
    const int best = kept.emplace_back(*std::ranges::max_element(left, {}, score));
    std::erase_if(left, [&](int row) {
      const double shared = overlap(best, row, 0) * overlap(best, row, 1);
      const double iou = shared / (at(best, 2) * at(best, 3) + at(row, 2) * at(row, 3) - shared);
      return row == best || ((at(best, 6) > at(best, 5)) == (at(row, 6) > at(row, 5)) && iou > limits.iou_threshold);
    });
  }
  return kept;
}

TEST(Select, MatchesThePlainWayOnRandomCrowds) {
  for (int seed = 0; seed < 200; ++seed) {
    const SampleOutput output("yolov5", 1, 1 + seed * 3, 2, seed);
    const BoxLimits limits{static_cast<float>(seed % 7) / 8, static_cast<float>(seed % 9) / 8, 1 + seed % 5 * 70};
    EXPECT_EQ(rows_of(select_on_cpu(output.tables(), 0, {limits, {1, 1}})), plain_nms(output.tensors[0], limits))
        << seed;
  }
}

TEST(Select, KeepsAModelsOwnLimitOnOverlap) {
  SampleOutput output("yolov5", 1, 300, 2, 1);
  output.mapping.format.max_iou = 0.25F;
  EXPECT_EQ(rows_of(select_on_cpu(output.tables(), 0, {{}, {1, 1}})),
            plain_nms(output.tensors[0], {.iou_threshold = 0.25F}));
}

}  // namespace
}  // namespace gsttorch::test
