// Masks, keypoints, rotated boxes and parents under every mapping, and masks as run lengths.
#include <numbers>
#include <random>

#include "engine/core/frame_analysis.hpp"
#include "engine/core/frame_mapping.hpp"
#include "engine/core/object_geometry.hpp"
#include "engine/core/parents.hpp"
#include "engine/core/run_length.hpp"
#include "tests/support/common.hpp"
#include "tests/support/shapes.hpp"

namespace gsttorch::test::geometry {
namespace {

using testing::ElementsAre;

constexpr float kPi = std::numbers::pi_v<float>;

class ObjectGeometry : public testing::Test {
 protected:
  float between(float low, float high) { return std::uniform_real_distribution(low, high)(random_); }
  int whole_between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  Position any_position() { return {between(0, 100), between(0, 100)}; }
  Box any_box() { return Box::from_xywh(between(-10, 30), between(-10, 30), between(20, 60), between(20, 60)); }
  RotatedBox any_rotated_box() {
    return {any_position(), between(5, 80), between(5, 80), between(-kPi / 4, 3 * kPi / 4)};
  }

  // Small values, so that many are zero and many cells hold the outline.
  Mask any_mask() {
    MaskGrid grid{{whole_between(1, 30), whole_between(1, 30)}};
    const int bias = whole_between(-5, 5);
    for (int i = 0; i < grid.size.width * grid.size.height; ++i) {
      grid.values.push_back(static_cast<std::int8_t>(bias + whole_between(-4, 4)));
    }
    return {std::make_shared<const MaskGrid>(std::move(grid)), any_box()};
  }

  // One of the eight mirrors and quarter turns, with a scale and a crop.
  FrameTransform any_transform(int kind, bool is_uniform = false) {
    FrameTransform transform = FrameTransform::identity({100, 100});
    const float scale = between(0.5F, 2);
    const auto axis = [&](bool mirrors, float by) {
      return FrameTransform::Axis{mirrors ? -by : by, (mirrors ? 60 * by : 0) + between(-10, 10)};
    };
    transform.transposed = kind % 2 == 1;
    transform.x = axis(kind / 2 % 2 == 1, scale);
    transform.y = axis(kind / 4 % 2 == 1, is_uniform ? scale : between(0.5F, 2));
    return transform;
  }

  Homography any_turn() {
    const float angle = between(-kPi, kPi);
    const Homography turn{{std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0, 0, 0, 1}};
    return Homography::scaling(1, 1, -30, -30).then(turn).then(Homography::scaling(1, 1, 64, 64));
  }

  static float distance(Position a, Position b) { return std::hypot(a.x - b.x, a.y - b.y); }

 private:
  std::mt19937 random_{7};
};

TEST_F(ObjectGeometry, AHomographyComposesAndInverts) {
  for (int round = 0; round < 200; ++round) {
    Homography first = any_turn();
    first.matrix[6] = between(0, 0.002F);
    first.matrix[7] = between(0, 0.002F);
    const Homography second = as_homography(any_transform(round));
    const Position point = any_position();
    EXPECT_LT(distance(first.then(second)(point), second(first(point))), 1e-3);
    EXPECT_LT(distance(first.inverse()(first(point)), point), 1e-3);
    EXPECT_FALSE(first.keeps_axes());
    EXPECT_TRUE(second.keeps_axes() && second.inverse().keeps_axes());
  }
}

TEST_F(ObjectGeometry, MasksAndKeypointsFollowEveryMirrorAndTurn) {
  for (int round = 0; round < 200; ++round) {
    const FrameTransform transform = any_transform(round);
    const Homography mapping = as_homography(transform);
    const Detection before{.box = {20, 20, 45, 50}, .mask = any_mask(), .keypoints = {{any_position(), 0.25F}}};
    const std::optional<Detection> after = transform.map(before);
    if (!after || !after->mask || !before.mask) FAIL() << "The object is in the picture";
    EXPECT_EQ(after->box, overlap_of(transform.map(before.box), transform.visible));
    EXPECT_THAT(after->keypoints, ElementsAre(Keypoint{mapping(before.keypoints[0].position), 0.25F}));
    for (int i = 0; i < 20; ++i) {
      const Position point = any_position();
      ASSERT_NEAR(after->mask->at(mapping(point).x, mapping(point).y), before.mask->at(point.x, point.y), 0.01)
          << round;
    }
  }
}

TEST_F(ObjectGeometry, AScaledMaskSharesItsGrid) {
  const Mask mask = any_mask();
  EXPECT_EQ(moved(mask, Homography::scaling(3, 2, 5, 5)).grid, mask.grid);
}

TEST_F(ObjectGeometry, ATurnedMaskIsStillCutByItsOldBox) {
  for (int round = 0; round < 8; ++round) {
    // The triangle reaches past the box at the top and the left.
    const Detection before{.box = {10, 10, 60, 50}, .mask = triangle_mask({-10, -10, 90, 90})};
    const Homography turn = any_turn();
    const Homography back = turn.inverse();
    const Detection after = moved(before, turn);
    EXPECT_GT(pixel_iou(
                  {128, 128}, [&](Position at) { return covers(after, at); },
                  [&](Position at) { return covers(before, back(at)); }),
              0.96);
  }
}

TEST_F(ObjectGeometry, ARotatedBoxKeepsItsCornersWhereAnglesAreKept) {
  for (int round = 0; round < 300; ++round) {
    const Homography mapping = round % 9 == 8 ? any_turn() : as_homography(any_transform(round, true));
    const RotatedBox before = any_rotated_box();
    const RotatedBox after = moved(before, mapping);
    for (const Position corner : before.corners()) {
      EXPECT_TRUE(
          std::ranges::any_of(after.corners(), [&](Position each) { return distance(each, mapping(corner)) < 0.01; }));
    }
    EXPECT_NEAR(after.width / after.height, before.width / before.height, 1e-3);
  }
}

TEST_F(ObjectGeometry, AStretchedRotatedBoxKeepsItsCentreAndArea) {
  for (int round = 0; round < 200; ++round) {
    const FrameTransform transform = any_transform(round);
    const RotatedBox before = any_rotated_box();
    const RotatedBox after = moved(before, as_homography(transform));
    EXPECT_EQ(after.centre, as_homography(transform)(before.centre));
    EXPECT_NEAR(after.width * after.height / (before.width * before.height),
                std::abs(transform.x.scale * transform.y.scale), 1e-3);
  }
}

TEST_F(ObjectGeometry, AShiftChangesNeitherSizeNorAngle) {
  const RotatedBox box{{3000.25F, 2000}, 3.3F, 1.1F, 2.1F};
  EXPECT_EQ(moved(box, Homography::scaling(1, 1, 10, 0)), (RotatedBox{{3010.25F, 2000}, 3.3F, 1.1F, 2.1F}));
}

TEST_F(ObjectGeometry, AnObjectIsStretchedToABox) {
  const Detection before{.box = {10, 10, 20, 30}, .mask = triangle_mask({8, 8, 22, 32}), .keypoints = {{{15, 30}}}};
  const Detection after = moved_to(before, {100, 50, 120, 60});
  EXPECT_EQ(after.mask, triangle_mask({96, 49, 124, 61}));
  EXPECT_THAT(after.keypoints, ElementsAre(Keypoint{{110, 60}}));
  EXPECT_EQ(moved_to(before, {5, 5, 5, 5}).mask, before.mask);
}

TEST_F(ObjectGeometry, ABridgedObjectMovesWhole) {
  FrameAnalysis analysis = FrameAnalysis::blank({50, 50});
  analysis.coverage[0].possible_areas = {{{.box = {0, 0, 10, 10}, .mask = triangle_mask({0, 0, 10, 10})}}};
  analysis.apply(FrameTransform::scaling({50, 50}, {0, 0, 100, 100}, {100, 100}));
  EXPECT_EQ(analysis.coverage[0].possible_areas[0].object.mask, triangle_mask({0, 0, 20, 20}));
}

TEST_F(ObjectGeometry, NoParentIsMissingOrItsOwnAncestor) {
  const auto parents_after = [](const std::vector<std::optional<int>>& parents) {
    FrameAnalysis analysis;
    for (const std::optional<int>& parent : parents) analysis.add({.parent = parent});
    settle_parents(analysis.objects);
    std::vector<int> settled(parents.size());
    std::ranges::transform(analysis.objects, settled.begin(),
                           [](const Detection& one) { return one.parent.value_or(-1); });
    return settled;
  };
  EXPECT_THAT(parents_after({2, {}, 1, 1}), ElementsAre(2, -1, 1, 1));
  EXPECT_THAT(parents_after({7, 0, -3}), ElementsAre(-1, 0, -1));
  EXPECT_THAT(parents_after({0, 2, 3, 1, 3}), ElementsAre(-1, 2, 3, -1, 3));
}

TEST_F(ObjectGeometry, RunLengthsAreTheMasksPixels) {
  for (int round = 0; round < 150; ++round) {
    const Size frame{whole_between(1, 60), whole_between(1, 60)};
    const Mask mask = any_mask();
    const Detection object{.box = round % 5 == 0 ? whole_box(frame) : any_box(), .mask = mask};
    RunLengths expected{frame, {0}};
    for (int x = 0; x < frame.width; ++x) {
      for (int y = 0; y < frame.height; ++y) {
        if (covers(object, centre_of_pixel(x, y)) != (expected.counts.size() % 2 == 0)) expected.counts.push_back(0);
        ++expected.counts.back();
      }
    }
    const RunLengths runs = run_lengths_of(mask, object.box, frame);
    ASSERT_EQ(runs.counts, expected.counts) << round;
    EXPECT_EQ(decompress_runs(compress_runs(runs), frame), runs);
    EXPECT_EQ(run_lengths_of(mask_of(runs), whole_box(frame), frame), runs);
  }
}

// The text is what pycocotools makes of these runs.
TEST_F(ObjectGeometry, RunLengthsAreCompressedAsInCoco) {
  const RunLengths runs{{30, 40}, {405, 30, 10, 5, 2, 23, 10, 30, 645, 40}};
  EXPECT_EQ(compress_runs(runs), "e<n0:WOHb087kc0:");
  for (const char* wrong :
       {"", "e<n0:WOHb087kc0", "e<n0:WOHb087kc", "e<n0:WOHb087kc0:1", "O", "é", "oooooooooooooo0"}) {
    EXPECT_EQ(decompress_runs(wrong, runs.frame), std::nullopt) << wrong;
  }
  EXPECT_EQ(decompress_runs("0", {0, 5}), std::nullopt);
}

TEST_F(ObjectGeometry, RunLengthsAddUpWhateverTheNumbers) {
  for (const float odd : {NAN, INFINITY, -INFINITY, 0.0F, 1e30F}) {
    for (const auto& [area, box] :
         {std::pair{Box{odd, 0, odd, 9}, Box{0, 0, 9, 9}}, {{0, 0, 9, 9}, {0, odd, odd, 9}}}) {
      const RunLengths runs = run_lengths_of(triangle_mask(area), box, {20, 10});
      EXPECT_EQ(decompress_runs(compress_runs(runs), {20, 10}), runs);
    }
  }
}

}  // namespace
}  // namespace gsttorch::test::geometry
