#include "engine/analytics/tracking/tracker.hpp"

#include <random>
#include <set>

#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Objects = std::vector<Detection>;

constexpr Size kScene{1000, 600};

Detection person(double x, float confidence = 0.9F, float y = 200) {
  return object_at("person", 0, confidence, static_cast<float>(x), y, 40, 100);
}

class Tracking : public testing::Test {
 protected:
  // 0 stands for no id.
  std::vector<std::uint64_t> ids(double seconds, const Objects& objects, Size frame = kScene) {
    std::vector<std::uint64_t> found;
    tracked = objects;
    tracker.update({seconds}, frame, tracked);
    for (const Detection& each : tracked) {
      found.push_back(each.track_id().value_or(0));
    }
    return found;
  }

  // At 100 pixels a second, to x = 200 at one second.
  void walk() {
    for (int frame = 0; frame <= 10; ++frame)
      ASSERT_THAT(ids(frame / 10.0, {person(100 + 10 * frame)}), ElementsAre(1));
  }

  std::vector<Detection> predicted(double seconds, Size frame = kScene) {
    const auto expected = tracker.predict({seconds}, frame);
    if (!expected) throw std::runtime_error("There is no prediction");
    return *expected;
  }

  Tracker tracker;
  Objects tracked;  // Those of the last update.
};

TEST_F(Tracking, KeepsTwoApartAsTheyPass) {
  for (int frame = 0; frame < 60; ++frame) {
    const Detection left = person(200 + 5 * frame);
    const Detection right = person(500 - 5 * frame, 0.9F, 204);
    const bool hidden = std::abs(left.box.left - right.box.left) < 25;
    if (hidden) {
      ids(frame / 25.0, {left});
    } else {
      ASSERT_THAT(ids(frame / 25.0, {left, right}), ElementsAre(1, 2)) << frame;
    }
  }
}

TEST_F(Tracking, GoesByTimeAndNotByFrames) {
  walk();
  // One stands where a single step would have led.
  EXPECT_THAT(ids(2.5, {person(210), person(350)}), ElementsAre(0, 1));
  EXPECT_THAT(ids(2.51, {person(351)}), ElementsAre(1));
}

TEST_F(Tracking, CatchesSomethingThatMovesItsOwnWidthEachFrame) {
  for (int frame = 0; frame < 15; ++frame) EXPECT_THAT(ids(frame / 5.0, {person(10 + 42 * frame)}), ElementsAre(1));
}

TEST_F(Tracking, EndsATrackAfterMaxAgeOrAResetAndNeverReusesItsId) {
  tracker.set_max_age(0.5);
  EXPECT_THAT(ids(0, {person(100)}), ElementsAre(1));
  for (const double seconds : {0.1, 0.2, 0.3}) ids(seconds, {});
  EXPECT_THAT(ids(0.45, {person(100)}), ElementsAre(1));
  for (const double seconds : {0.6, 0.7, 0.8, 0.9}) ids(seconds, {});
  EXPECT_THAT(ids(1, {person(100, 1)}), ElementsAre(2));
  tracker.reset();
  EXPECT_FALSE(tracker.predict({1.1}, kScene));
  EXPECT_THAT(ids(1.1, {person(100)}), ElementsAre(3));
}

TEST_F(Tracking, GivesNoIdToStrayDetectionsThatLieInNoRow) {
  ids(0, {});
  int frame = 0;
  for (const double x : {100, 400, 250, 600, 450, 800}) EXPECT_THAT(ids(++frame / 10.0, {person(x)}), ElementsAre(0));
}

TEST_F(Tracking, DropsAWrongLeap) {
  ids(0, {});
  ids(0.1, {person(100)});
  ids(0.2, {person(400)});
  EXPECT_THAT(ids(0.3, {person(400)}), ElementsAre(1));
  EXPECT_THAT(tracked.at(0).track.value_or(TrackInfo()).trail,
              ElementsAre(testing::FieldsAre(testing::DoubleNear(0.1, 1e-9), "person", 0, 0.9F, person(400).box)));
  EXPECT_NEAR(predicted(0.4).at(0).box.left, 400, 1);
}

TEST_F(Tracking, LeavesThoseWhoStandInARowTheirIdsWhenOneGoesAndAnotherComes) {
  for (const double seconds : {0, 3, 6}) ids(seconds, {person(100), person(150), person(200)});
  const std::vector<std::uint64_t> found = ids(9, {person(150), person(200), person(250)});
  EXPECT_EQ(found[0], 2);
  EXPECT_EQ(found[1], 3);
}

TEST_F(Tracking, FindsAWalkerAfterAnOutageWhetherTheSceneWentOnOrNot) {
  for (const double x : {210, 460}) {
    tracker = {};
    walk();
    for (int frame = 0; frame < 5; ++frame) {
      EXPECT_THAT(ids(3.6 + frame / 10.0, {person(x + 10 * frame)}), ElementsAre(1)) << x;
    }
  }
}

TEST_F(Tracking, FollowsAWalkerThroughFramesThatAStallHasBunchedUp) {
  walk();
  for (int frame = 11; frame < 45; ++frame) {
    const double seconds = std::max(frame / 10.0, 3.5 + frame / 1000.0);
    ASSERT_THAT(ids(seconds, {person(100 + 10 * frame)}), ElementsAre(1)) << frame;
  }
}

TEST_F(Tracking, TakesNoStrangerForSomeoneAfterALongOutage) {
  walk();
  EXPECT_THAT(ids(7, {person(800)}), ElementsAre(0));
}

TEST_F(Tracking, GivesIdsSoonerToSurerObjects) {
  ids(0, {});
  const Objects objects{person(100, 1), person(300, 0.8F), person(500, 0.26F), person(700, -1)};
  EXPECT_THAT(ids(0.1, objects), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(ids(0.2, objects), ElementsAre(1, 2, 0, 3));
  EXPECT_THAT(ids(0.3, objects), ElementsAre(1, 2, 0, 3));
  EXPECT_THAT(ids(0.4, objects), ElementsAre(1, 2, 4, 3));
}

TEST_F(Tracking, KeepsAnIdThroughUnsureDetections) {
  walk();
  for (int frame = 11; frame < 50; ++frame)
    ASSERT_THAT(ids(frame / 10.0, {person(100 + 10 * frame, 0.15F)}), ElementsAre(1));
}

TEST_F(Tracking, PrefersASureDetectionToACloserUnsureOne) {
  walk();
  EXPECT_THAT(ids(1.1, {person(220), person(210, 0.3F)}), ElementsAre(1, 0));
}

TEST_F(Tracking, FollowsAChangeOfClassOnlyOnTheSameBox) {
  const auto car = [](const char* label, float x, float confidence) {
    return object_at(label, {}, confidence, x, 0, 100, 50);
  };
  EXPECT_THAT(ids(0, {car("car", 100, 0.9F)}), ElementsAre(1));
  EXPECT_THAT(ids(0.1, {car("truck", 100, 0.9F)}), ElementsAre(1));
  for (int frame = 2; frame < 20; ++frame) {
    ASSERT_THAT(ids(frame / 10.0, {car("car", 100, 0.9F), car("truck", 101, 0.4F)}), ElementsAre(1, 0));
  }
  EXPECT_THAT(ids(2, {car("bus", 140, 0.9F)}), ElementsAre(0));
}

TEST_F(Tracking, PredictsEveryObjectOfTheLastInferredFrame) {
  EXPECT_FALSE(tracker.predict({0}, kScene));
  walk();
  ids(1.1, {person(210), person(700, 0.3F)});
  const std::vector<Detection> expected = predicted(1.4);
  ASSERT_EQ(expected.size(), 2);
  EXPECT_NEAR(expected[0].box.left, 240, 1);
  EXPECT_EQ(expected[0].track_id(), 1);
  EXPECT_EQ(expected[1].track_id(), std::nullopt);
  EXPECT_TRUE(expected[0].is_predicted() && expected[1].is_predicted());
  ids(1.5, {});
  EXPECT_THAT(predicted(1.6), IsEmpty());
  EXPECT_FALSE(tracker.predict({3.6}, kScene)) << "too long after the last inference to predict the frame";
}

TEST_F(Tracking, ClipsPredictionsToTheFrame) {
  for (int frame = 0; frame <= 10; ++frame) ids(frame / 10.0, {person(100 - 10 * frame)});
  EXPECT_EQ(predicted(1.2).at(0).box.left, 0);
  EXPECT_NEAR(predicted(1.2).at(0).box.width(), 20, 1);
  EXPECT_THAT(predicted(1.6), IsEmpty());
}

TEST_F(Tracking, FollowsAChangeOfSize) {
  walk();
  EXPECT_NEAR(predicted(1.1, {3000, 300}).at(0).box.left, 630, 3);
  EXPECT_THAT(ids(1.2, {object_at("person", 0, 0.9F, 660, 100, 120, 50)}, {3000, 300}), ElementsAre(1));
}

TEST_F(Tracking, RemembersABoundedNumberOfLostTracks) {
  tracker.set_max_age(3600);
  for (int row = 0; row < 15; ++row) {
    Objects specks;
    for (int i = 0; i < 200; ++i)
      specks.push_back(object_at("", {}, 1, 5.0F * static_cast<float>(i), 9.0F * static_cast<float>(row), 1, 1));
    const std::vector<std::uint64_t> found = ids(0, specks);
    ASSERT_EQ(std::set(found.begin(), found.end()).size(), specks.size());
  }
  EXPECT_EQ(tracker.track_count(), 2200);
}

float best_gain_by_trial(const std::vector<AssignmentEdge>& offers, std::size_t from, unsigned rows, unsigned columns) {
  float best = 0;
  for (std::size_t i = from; i < offers.size(); ++i) {
    const unsigned row = 1U << offers[i].row;
    const unsigned column = 1U << offers[i].column;
    if ((rows & row) != 0 || (columns & column) != 0) continue;
    best = std::max(best, offers[i].gain + best_gain_by_trial(offers, i + 1, rows | row, columns | column));
  }
  return best;
}

TEST(Assignment, FindsWhatTryingEveryPairingFinds) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 400; ++trial) {
    const int rows = 1 + trial % 7;
    const int columns = 1 + trial / 7 % 6;
    std::vector<AssignmentEdge> offers;
    for (int cell = 0; cell < rows * columns; ++cell) {
      if (random() % 3 != 0) offers.push_back({cell / columns, cell % columns, static_cast<float>(1 + random() % 9)});
    }
    const std::vector<int> paired = solve_assignment(offers, rows, columns);
    float gain = 0;
    std::set<int> used;
    for (const AssignmentEdge& offer : offers) {
      if (paired[offer.row] != offer.column) continue;
      gain += offer.gain;
      ASSERT_TRUE(used.insert(offer.column).second);
    }
    ASSERT_EQ(std::ssize(used), rows - std::ranges::count(paired, kUnmatched));
    ASSERT_EQ(gain, best_gain_by_trial(offers, 0, 0, 0)) << trial;
  }
}

TEST(BoxIndex, FindsEachOverlappingBoxOnce) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto any_box = [&] {
    const auto upto = [&](unsigned most) { return static_cast<float>(random() % most); };
    const Box corner{upto(1200) - 100, upto(800) - 100};
    const unsigned side = random() % 20 == 0 ? 900 : 60;
    return Box{corner.left, corner.top, corner.left + 1 + upto(side), corner.top + 1 + upto(side)};
  };
  BoxIndex index;
  for (const int count : {300, 0, 1, 20}) {
    std::vector<Box> boxes(count);
    std::ranges::generate(boxes, any_box);
    std::vector<std::uint8_t> wanted(count);
    std::ranges::generate(wanted, [&] { return random() % 4 != 0; });
    index.rebuild(boxes, kScene);
    for (int trial = 0; trial < 100; ++trial) {
      const Box area = any_box();
      std::vector<int> expected;
      for (int i = 0; i < count; ++i) {
        if (wanted[i] != 0 && boxes[i].intersection_area(area) > 0) expected.push_back(i);
      }
      const std::span<const int> found = index.overlapping(area, wanted);
      std::vector<int> sorted(found.begin(), found.end());
      std::ranges::sort(sorted);
      ASSERT_EQ(sorted, expected);
    }
  }
}

}  // namespace
}  // namespace gsttorch::test
