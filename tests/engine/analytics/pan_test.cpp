// Tracking before a camera that moves.
#include <algorithm>
#include <cmath>
#include <functional>

#include "tests/engine/analytics/track_scene.hpp"

namespace gsttorch::test::track_scene {
namespace {

using testing::ElementsAre;

// Five people stroll about the middle of a scene that has moved by this much.
std::vector<Detection> group(int frame, double across, double down = 0) {
  std::vector<Detection> people;
  people.reserve(5);
  for (int who = 0; who < 5; ++who) {
    people.push_back(
        walker(330 + 55 * who + 7 * who * who + (who % 3 - 1) * frame * 0.6 + across, 200 + 13 * (who * 3 % 5) + down));
  }
  return people;
}

TEST(Pan, KeepsIdsThroughAJumpASweepAndShaking) {
  const std::vector<std::function<double(int)>> paths{
      [](int frame) { return frame < 10 ? 0 : 62; },  // Onto the neighbours' places.
      [](int frame) { return frame < 10 ? 200 : -250; },
      [](int frame) { return 250 - 45 * std::clamp(frame - 10, 0, 11); },
      [](int frame) { return 250 * std::cos(frame * 0.22); },
      [](int frame) { return frame < 5 ? 0 : 35 * std::sin(frame * frame); },
  };
  for (std::size_t i = 0; i < paths.size(); ++i) {
    Street street;
    for (int frame = 0; frame < 40; ++frame) {
      const double across = paths[i](frame);
      ASSERT_THAT(street.show(group(frame, across, across / 4)), ElementsAre(1, 2, 3, 4, 5)) << i << ' ' << frame;
    }
  }
}

TEST(Pan, MovesThoseWhoAreHiddenAndBridgesBlurredFrames) {
  Street street;
  for (int frame = 0; frame < 20; ++frame) {
    std::vector<Detection> people = group(frame, frame < 12 ? 0 : 150);
    if (frame >= 8) people.pop_back();
    if (frame == 11 || frame == 12) people.clear();
    street.show(people);
  }
  EXPECT_THAT(street.show(group(20, 150)), ElementsAre(1, 2, 3, 4, 5));
}

TEST(Pan, FindsThoseAgainWhomTheCameraTurnedAwayFrom) {
  Street street;
  for (int frame = 0; frame < 20; ++frame) {
    std::vector<Detection> people = group(frame, frame < 10 ? 0 : 380);
    if (frame >= 10) people.pop_back();
    street.show(people);
  }
  EXPECT_THAT(street.show(group(20, 0)), ElementsAre(1, 2, 3, 4, 5));
}

TEST(Pan, IsNotPredictedToGoOnAfterAJolt) {
  Street street;
  for (int frame = 0; frame <= 10; ++frame) street.show(group(0, frame < 10 ? 0 : 100));
  EXPECT_TRUE(street.tracker.is_panning());
  EXPECT_NEAR(street.skip().at(0).box.left, 430, 1);
  for (int frame = 0; frame < 110; ++frame) street.show(group(0, 100));
  EXPECT_FALSE(street.tracker.is_panning());
}

TEST(Pan, IsNotSeenInACrowdThatMovesOneWay) {
  Street street;
  for (int frame = 0; frame < 40; ++frame) {
    ASSERT_THAT(street.show(group(0, 14 * frame - 300)), ElementsAre(1, 2, 3, 4, 5));
    ASSERT_FALSE(street.tracker.is_panning()) << frame;
  }
}

// Nothing in the boxes tells this from a pan.
TEST(Pan, CostsAHiddenBystanderNothingWhenAllTheOthersSetOffAtOnce) {
  Street street;
  for (int frame = 0; frame < 22; ++frame) {
    std::vector<Detection> objects = group(0, 30 * std::max(0, frame - 10) - 250);
    if (frame < 10 || frame == 21) objects.push_back(walker(300, 420));
    const Ids ids = street.show(objects);
    for (std::size_t i = 0; i < ids.size(); ++i) ASSERT_EQ(ids[i], i + 1) << frame;
  }
}

}  // namespace
}  // namespace gsttorch::test::track_scene
