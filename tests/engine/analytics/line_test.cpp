#include <array>
#include <random>
#include <set>

#include "tests/engine/analytics/zone_scene.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test::zone_scene {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Line, CountsEachWayWithRunningTotals) {
  Scene scene(kDoor);
  scene.walk({{500, 400}, {500, 600}, {500, 400}, {500, 600}}, 7);
  ASSERT_THAT(scene.told(), ElementsAre("door in", "door out", "door in"));
  EXPECT_THAT(scene.events[1].totals, testing::FieldsAre(1, 1));
  EXPECT_EQ(scene.events[1].track_id, 7);
  EXPECT_THAT(scene.last.zones.at(0).totals, testing::FieldsAre(2, 1));
}

TEST(Line, IgnoresThoseWhoGoRoundItOrTurnBack) {
  Scene scene(kDoor);
  scene.walk({{500, 400}, {900, 400}, {900, 600}, {500, 600}}, 1);
  scene.walk({{500, 400}, {500, 512}, {500, 490}, {500, 512}, {500, 400}}, 2);
  scene.wait(30);
  EXPECT_THAT(scene.told(), IsEmpty());
}

TEST(Line, CountsAHundredLoiterersOnceEach) {
  Scene scene(kDoor);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::uniform_real_distribution<double> sway(-17, 17);
  for (int id = 1; id <= 100; ++id) {
    const double way = id <= 60 ? 1 : -1;
    scene.walk({{500, 500 - way * 60}}, id);
    for (int i = 0; i < 40; ++i) {
      scene.walk({{500 + sway(random), 500 + sway(random)}}, id);
      if (random() % 10 == 0) scene.wait(5);
    }
    scene.walk({{500, 500 + way * 60}}, id);
  }
  scene.wait(30);
  EXPECT_THAT(scene.last.zones.at(0).totals, testing::FieldsAre(60, 40));
  EXPECT_EQ(scene.counter.remembered(), 0);
  std::set<std::string> ids;
  for (const ZoneEvent& event : scene.events) ids.insert(event.id);
  EXPECT_EQ(ids.size(), 100);
}

TEST(Line, CountsSomeoneWhoStopsJustPastTheMarginButNotABoxThatJumpsThere) {
  Scene scene(kDoor);
  scene.walk({{500, 400}, {500, 520}, {500, 520}, {500, 480}, {500, 520}, {500, 520}, {500, 520}});
  EXPECT_THAT(scene.told(), IsEmpty());
  scene.walk({{500, 520}, {500, 480}});
  EXPECT_THAT(scene.told(), ElementsAre("door in"));
}

TEST(Line, CountsSomeoneWhoVanishesJustPastIt) {
  Scene scene(kDoor);
  scene.walk({{500, 400}, {500, 510}}, 1);
  scene.walk({{500, 400}, {500, 502}}, 2);
  EXPECT_THAT(scene.told(), IsEmpty());
  scene.wait(6);
  ASSERT_THAT(scene.told(), ElementsAre("door in"));
  EXPECT_EQ(scene.events[0].track_id, 1);
  scene.wait(25);
  EXPECT_EQ(scene.events.size(), 1);
}

TEST(Line, CountsACrossingAtTheVeryEnd) {
  Scene scene(kDoor);
  scene.walk({{500, 400}, {500, 490}});
  EXPECT_FALSE(scene.counter.is_undecided());
  scene.walk({{500, 505}});
  EXPECT_TRUE(scene.counter.is_undecided());
  scene.finish();
  scene.finish();
  EXPECT_THAT(scene.told(), ElementsAre("door in"));
}

TEST(Line, TellsWhenItWasCrossedAndNotWhenThatWasSure) {
  Scene scene(kDoor);
  scene.walk({{500, 480}, {500, 498}, {500, 506}, {500, 514}, {500, 520}, {500, 530}});
  ASSERT_EQ(scene.events.size(), 1);
  EXPECT_THAT(scene.events[0].pts,
              testing::Optional(testing::AllOf(testing::Gt(124'999'000), testing::Lt(125'001'000))));
  EXPECT_EQ(scene.events[0].time, "2026-01-01T00:00:00.125Z");
}

TEST(Line, GoesByTheClassThatWinsTheVote) {
  const auto door = [](const char* name) {
    return concat(R"({"line": [[0, 0.5], [1, 0.5]], "name": ")", name, R"(", "classes": [")", name, "\"]}");
  };
  Scene scene(concat(door("car"), ',', door("truck")));
  double y = 350;
  for (const char* label : {"truck", "car", "car", "car", "truck"})
    scene.show({as_class(person({500, y += 35}), label)});
  ASSERT_THAT(scene.told(), ElementsAre("car in"));
  EXPECT_EQ(scene.events[0].label, "car");
}

TEST(Line, CountsNeitherPredictionsNorObjectsWithoutIds) {
  Scene scene(kDoor);
  scene.walk({{500, 400}});
  Detection guess = person({500, 600});
  guess.track = TrackInfo{.id = 1, .predicted = true};
  Detection stranger = person({500, 600});
  stranger.track.reset();
  scene.show({guess, stranger});
  scene.wait(30);
  EXPECT_THAT(scene.told(), IsEmpty());
}

TEST(Line, HasItsOwnClassesAnchorAndMargin) {
  const auto door = [](const char* name, const char* keys) {
    return concat(R"({"line": [[0, 0.5], [1, 0.5]], "name": ")", name, "\", ", keys, '}');
  };
  Scene scene(join(std::array{door("top", R"("anchor": "top")"), door("center", R"("anchor": "center")"),
                              door("wide", R"("margin": 0.75)"), door("named", R"("classes": ["Person"])"),
                              door("numbered", R"("classes": [0])"), door("cars", R"("classes": ["car", 2])")},
                   ","));
  scene.walk({{500, 400}, {500, 530}, {500, 580}, {500, 600}, {500, 630}});
  EXPECT_THAT(scene.told(), ElementsAre("named in", "numbered in", "center in", "wide in", "top in"));
}

TEST(Line, LiesOnThePictureAsItIsShown) {
  for (unsigned turn = 0; turn < 8; ++turn) {
    Scene scene(kDoor);
    scene.view = {{100, 50, 600, 400}, 1, sample_orientation(turn)};
    const Size stored = scene.view.area.size();
    const Size upright = scene.view.orientation.turn(stored);
    // The feet cross, and the middle does not.
    for (const int feet : {upright.height / 2 - 30, upright.height / 2 + 30}) {
      const Rect box = scene.view.orientation.to_stored({upright.width / 4, feet - 100, 40, 100}, stored);
      const auto real = [](int pixels) { return static_cast<float>(pixels); };
      scene.show({object_at("", {}, 1, real(100 + box.x), real(50 + box.y), real(box.width), real(box.height), 1)});
    }
    EXPECT_THAT(scene.told(), ElementsAre("door in")) << turn;
  }
}

TEST(Line, FollowsAChangeOfSize) {
  Scene scene(kDoor);
  scene.walk({{750, 400}});
  scene.view = whole({4000, 500});
  scene.walk({{3000, 200}});
  EXPECT_THAT(scene.told(), IsEmpty());
  scene.walk({{3000, 300}});
  EXPECT_THAT(scene.told(), ElementsAre("door in"));
}

}  // namespace
}  // namespace gsttorch::test::zone_scene
