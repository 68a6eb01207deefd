// Attributes in events, and as a zone's filter.
#include <random>

#include "tests/engine/analytics/zone_scene.hpp"

namespace gsttorch::test::zone_scene {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Attribute helmet(const char* label) {
  return {.name = "helmet", .label = label, .confidence = 0.8F, .class_id = std::string(label) == "No" ? 0 : 1};
}

Attribute no_look() {
  return {.name = "helmet", .kind = Attribute::Kind::skipped};
}

std::string filtered(const std::string& zone, const std::string& filter = R"({"helmet": "no"})") {
  return concat(zone.substr(0, zone.size() - 1), R"(, "attributes": )", filter, '}');
}

// Down the middle of the picture, with a frame for each place.
void go(Scene& scene, const std::vector<double>& places, const std::vector<Attribute>& attributes, int id = 1) {
  for (const double y : places) {
    Detection object = person({500, y}, id);
    object.attributes = attributes;
    scene.show({object});
  }
}

void stand(Scene& scene, int frames, const char* label) {
  go(scene, std::vector<double>(frames, 500), {helmet(label)});
}

TEST(ZoneAttributes, ReachEventsWithoutEmbeddingsOrDelay) {
  Scene scene(concat(kDoor, ',', kTill));
  const Attribute look{.name = "look", .kind = Attribute::Kind::embedding};
  go(scene, {300, 450}, {no_look(), look});
  go(scene, {470}, {helmet("No"), look});
  go(scene, {550, 700}, {no_look(), look});
  ASSERT_THAT(scene.told(), ElementsAre("till in", "door in", "till out"));
  EXPECT_THAT(scene.events[0].attributes, ElementsAre(no_look()));
  EXPECT_THAT(scene.events[1].attributes, ElementsAre(helmet("No")));
  EXPECT_THAT(scene.events[2].attributes, ElementsAre(helmet("No")));
}

// A car and its plate, each with a track, go down through the door. The plate has a text for each frame.
void drive(Scene& scene, const std::vector<const char*>& texts) {
  double y = 400;
  for (const char* text : texts) {
    Detection plate = as_class(person({500, y}, 2), "plate");
    plate.id = 1;
    plate.parent = 0;
    plate.attributes = {{"text", text, 0.9F, Attribute::Kind::text}};
    scene.show({as_class(person({500, y}, 1), "car"), plate});
    y += 200;
  }
}

TEST(ZoneAttributes, AChildCountsOnlyWhereItsParentDoesNot) {
  for (const auto& [classes, label] :
       {std::pair{"", "car"}, {R"(, "classes": ["car", "plate"])", "car"}, {R"(, "classes": ["plate"])", "plate"}}) {
    Scene scene(concat(R"({"name": "door", "line": [[0.2, 0.5], [0.8, 0.5]])", classes, '}'));
    drive(scene, {"A", "A"});
    EXPECT_THAT(scene.events, ElementsAre(testing::Field(&ZoneEvent::label, label))) << classes;
  }
}

TEST(ZoneAttributes, AnEmptyTextIsNoAnswerAndSeparatorsDoNotMatter) {
  for (const auto& [filter, events] : {std::pair{R"({"text": "äb 12"})", 1}, {R"({"text": {"not": "ÄB12"}})", 0}}) {
    Scene scene(filtered(kDoor, filter));
    drive(scene, {"", "", "ÄB:1·2"});
    EXPECT_EQ(scene.events.size(), events) << filter;
  }
}

TEST(ZoneAttributes, SomeoneWhoIsStillInsideWithNoAnswerIsReportedAtTheEnd) {
  Scene scene(filtered(kTill));
  go(scene, {500, 500}, {no_look()});
  scene.finish();
  EXPECT_EQ(scene.counter.unanswered(), 1);
}

TEST(ZoneAttributes, OfAPlateAreItsCars) {
  Scene scene(filtered(kDoor, R"({"text": ["ab 123", "CD 456"]})"));
  const auto plate = [](int id, const char* text, float confidence) {
    return Detection{
        .id = id, .label = "plate", .attributes = {{"text", text, confidence, Attribute::Kind::text}}, .parent = 7};
  };
  for (const double y : {400, 600}) {
    Detection car = as_class(person({500, y}, 1), "car");
    car.id = 7;
    scene.show({plate(1, "XX", 0.2F), plate(2, "AB 123", 0.9F), as_class(person({600, y}, 2), "car"), car});
  }
  ASSERT_EQ(scene.events.size(), 1);
  EXPECT_EQ(scene.events[0].track_id, 1);
  EXPECT_EQ(scene.events[0].attributes.at(0).label, "AB 123");
}

TEST(ZoneAttributes, CoverWhatAnObjectDidBeforeItHadAnId) {
  Scene scene(kDoor);
  Detection object = person({500, 620});
  object.attributes = {helmet("No")};
  object.track = TrackInfo{
      .id = 1,
      .trail = {{0.2, "person", 0, 0.3F, person({500, 400}).box}, {0.1, "person", 0, 0.3F, person({500, 600}).box}}};
  scene.show({object});
  ASSERT_EQ(scene.events.size(), 1);
  EXPECT_THAT(scene.events[0].attributes, ElementsAre(helmet("No")));
}

TEST(ZoneFilter, TakesALabelAListAnIdOrTheirOpposite) {
  const std::vector<std::pair<const char*, std::vector<std::uint64_t>>> cases{
      {R"({"helmet": " NO "})", {1}},
      {R"({"helmet": ["no", "cap"]})", {1, 3}},
      {R"({"helmet": 0})", {1}},
      {R"({"helmet": {"not": "yes"}})", {1, 3}},
      {R"({"helmet": {"not": ["yes", "cap"]}})", {1}},
      {R"({"helmet": "no", "vest": "no"})", {}},
  };
  for (const auto& [filter, counted] : cases) {
    Scene scene(filtered(kDoor, filter));
    int id = 0;
    for (const Attribute& each : {helmet("No"), helmet("Yes"), helmet("Cap"), no_look()})
      go(scene, {400, 600}, {each}, ++id);
    scene.finish();
    std::vector<std::uint64_t> ids(scene.events.size());
    std::ranges::transform(scene.events, ids.begin(), &ZoneEvent::track_id);
    EXPECT_EQ(ids, counted) << filter;
  }
}

TEST(ZoneFilter, WaitsForAnAnswerThatComesLate) {
  Scene scene(concat(filtered(kDoor), ',', filtered(kTill)));
  go(scene, {300, 500, 700, 700}, {no_look()});
  EXPECT_THAT(scene.told(), IsEmpty());
  go(scene, {700}, {helmet("No")});
  ASSERT_THAT(scene.told(), ElementsAre("door in", "till in", "till out"));
  EXPECT_EQ(scene.events[0].time, "2026-01-01T00:00:00.100Z");
  EXPECT_EQ(scene.events[1].time, "2026-01-01T00:00:00.050Z");
  EXPECT_THAT(scene.events, testing::Each(testing::Field(&ZoneEvent::attributes, ElementsAre(helmet("No")))));

  go(scene, {300, 500, 700}, {}, 2);
  go(scene, {700}, {helmet("Yes")}, 2);
  scene.wait(30);
  EXPECT_EQ(scene.events.size(), 3);
  EXPECT_EQ(scene.counter.unanswered(), 0);
}

TEST(ZoneFilter, DatesAnEntryByTheOutlineIfTheFirstAnswerComesInside) {
  Scene scene(filtered(kTill));
  go(scene, {300, 500, 500, 500}, {no_look()});
  stand(scene, 1, "No");
  ASSERT_THAT(scene.told(), ElementsAre("till in"));
  EXPECT_EQ(scene.events[0].time, "2026-01-01T00:00:00.050Z");
}

TEST(ZoneFilter, TellsOfThoseWhoNeverGetAnAnswer) {
  Scene scene(filtered(kDoor));
  for (int i = 0; i < 500; ++i) go(scene, {400, 600}, {no_look()});
  scene.wait(30);
  EXPECT_THAT(scene.told(), IsEmpty());
  EXPECT_EQ(scene.counter.unanswered(), 999);
  EXPECT_EQ(scene.counter.remembered(), 0);
}

TEST(ZoneFilter, FollowsAChangeInsideAPolygonButNotAFlicker) {
  Scene scene(filtered(kTill));
  stand(scene, 10, "No");
  stand(scene, 2, "Yes");
  stand(scene, 8, "No");
  EXPECT_THAT(scene.told(), ElementsAre("till in"));
  stand(scene, 20, "Yes");
  ASSERT_THAT(scene.told(), ElementsAre("till in", "till out"));
  EXPECT_THAT(scene.events[1].attributes, ElementsAre(helmet("No")));
  EXPECT_NEAR(scene.events[1].dwell_seconds.value_or(0), 2.45, 0.06);
  stand(scene, 20, "No");
  go(scene, {700}, {helmet("No")});
  ASSERT_THAT(scene.told(), ElementsAre("till in", "till out", "till in", "till out"));
  EXPECT_NEAR(scene.events[3].dwell_seconds.value_or(0), 1.5, 0.06);
}

TEST(ZoneFilter, KeepsEntriesAndExitsInTurnWhateverTheAnswers) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const std::vector<std::vector<Attribute>> answers{{}, {no_look()}, {helmet("No")}, {helmet("Yes")}};
  Scene scene(filtered(kTill));
  for (int id = 1; id <= 60; ++id) {
    for (int stretch = 0; stretch < 8; ++stretch) {
      go(scene, std::vector(1 + random() % 8, 350.0 + 23 * static_cast<double>(random() % 14)), answers[random() % 4],
         id);
    }
  }
  scene.wait(30);
  std::map<std::uint64_t, bool> inside;
  for (const ZoneEvent& event : scene.events) {
    ASSERT_NE(std::exchange(inside[event.track_id], event.inward), event.inward);
    ASSERT_THAT(event.attributes, ElementsAre(helmet("No")));
    ASSERT_GE(event.dwell_seconds.value_or(0), 0);
  }
  EXPECT_GT(scene.events.size(), 60);
  EXPECT_EQ(scene.last.zones.at(0).totals.occupancy(), 0);
}

}  // namespace
}  // namespace gsttorch::test::zone_scene
