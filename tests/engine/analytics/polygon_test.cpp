#include "tests/engine/analytics/zone_scene.hpp"

namespace gsttorch::test::zone_scene {
namespace {

using testing::ElementsAre;

TEST(Polygon, TellsOfOneStayDespiteSwayingAndMisses) {
  Scene scene(kTill);
  scene.walk({{300, 500}, {405, 500}, {390, 500}, {405, 500}, {500, 500}});
  scene.wait(10);
  EXPECT_EQ(scene.last.zones.at(0).totals.occupancy(), 1);
  scene.walk({{590, 500}, {610, 500}, {700, 500}});
  ASSERT_THAT(scene.told(), ElementsAre("till in", "till out"));
  EXPECT_THAT(scene.events[1].dwell_seconds, testing::Optional(testing::DoubleNear(1.55 - 0.1 * 100 / 105, 1e-6)));
  EXPECT_EQ(scene.last.zones.at(0).totals.occupancy(), 0);
}

TEST(Polygon, IsLeftByThoseWhoAreLost) {
  Scene scene(kTill);
  scene.walk({{500, 500}, {500, 500}}, 1);
  scene.wait(18);
  scene.walk({{500, 500}}, 2);
  EXPECT_EQ(scene.last.zones.at(0).totals.occupancy(), 2);
  scene.wait(3);
  ASSERT_THAT(scene.told(), ElementsAre("till in", "till in", "till out"));
  EXPECT_THAT(scene.events[2].dwell_seconds, testing::Optional(testing::DoubleNear(0.1, 1e-9)));
  scene.counter.leave_all();
  scene.wait(1);
  EXPECT_THAT(scene.last.zones.at(0).totals, testing::FieldsAre(2, 2));
}

TEST(Polygon, IsPassedThroughInOneStep) {
  Scene scene(kTill);
  scene.walk({{300, 500}, {700, 500}, {700, 300}, {300, 300}});
  ASSERT_THAT(scene.told(), ElementsAre("till in", "till out"));
  EXPECT_EQ(scene.events[0].time, "2026-01-01T00:00:00.025Z");
  EXPECT_EQ(scene.events[1].time, "2026-01-01T00:00:00.075Z");
  EXPECT_THAT(scene.events[1].dwell_seconds, testing::Optional(testing::DoubleNear(0.05, 1e-6)));
}

TEST(Polygon, KeepsThoseInViewAtTheEnd) {
  Scene scene(kTill);
  scene.show({person({500, 500}, 1), person({500, 500}, 2), person({500, 500}, 3), person({590, 500}, 4)});
  for (int i = 0; i < 9; ++i) scene.show({person({500, 500}, 1), person({500, 500}, 2), person({590, 500}, 4)});
  scene.show({person({500, 500}, 1), person({608, 500}, 4)});
  scene.finish();
  ASSERT_EQ(scene.events.size(), 6);
  EXPECT_EQ(scene.events[4].track_id, 3);
  EXPECT_EQ(scene.events[5].track_id, 4);
}

TEST(Polygon, WaitsForTheClassOfANewObjectThatIsUnsure) {
  Scene scene(kTill);
  for (int i = 0; i < 12; ++i) scene.show({as_class(person({500, 500}), i < 3 ? "toilet" : "car", 0.4F)});
  ASSERT_THAT(scene.told(), ElementsAre("till in"));
  EXPECT_EQ(scene.events[0].label, "car");
  EXPECT_EQ(scene.events[0].pts, 0);
}

TEST(Polygon, IsLeftAsTheClassThatEntered) {
  Scene scene(concat(kTill, ',', kDoor));
  scene.show({as_class(person({500, 450}), "car"), person({450, 450}, 2)});
  const ZoneReport at_first = scene.last;
  for (const double y : {450, 450, 450, 550, 700})
    scene.show({as_class(person({500, y}), "truck"), person({450, 450}, 2)});
  const auto is_class = [](const char* label, int in, int out) {
    return testing::Pair(label, testing::FieldsAre(in, out));
  };
  EXPECT_THAT(*scene.last.zones.at(0).classes, ElementsAre(is_class("car", 1, 1), is_class("person", 1, 0)));
  EXPECT_THAT(*scene.last.zones.at(1).classes, ElementsAre(is_class("truck", 1, 0)));
  EXPECT_THAT(*at_first.zones.at(0).classes, ElementsAre(is_class("car", 1, 0), is_class("person", 1, 0)));
  EXPECT_EQ(scene.events.back().label, "car");
}

TEST(Polygon, MayBeConcaveAndReachTheEdge) {
  for (const char* corners : {"[0,0], [0.3,0], [0.3,0.7], [0.7,0.7], [0.7,0], [1,0], [1,1], [0,1]",
                              "[0,1], [1,1], [1,0], [0.7,0], [0.7,0.7], [0.3,0.7], [0.3,0], [0,0], [0,1]"}) {
    Scene scene(concat(R"({"name": "u", "polygon": [)", corners, "]}"));
    scene.show({person({500, 300}, 1), person({100, 700}, 2), person({500, 1000}, 3)});
    ASSERT_EQ(scene.events.size(), 2);
    EXPECT_EQ(scene.events[0].track_id, 2);
  }
}

}  // namespace
}  // namespace gsttorch::test::zone_scene
