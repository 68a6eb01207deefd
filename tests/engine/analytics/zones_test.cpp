#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "engine/analytics/zones/counter.hpp"
#include "engine/analytics/zones/event_log.hpp"
#include "engine/analytics/zones/zones_file.hpp"
#include "engine/core/text.hpp"
#include "engine/sinks/json_line.hpp"
#include "tests/support/common.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// In a frame of 1000x1000, "in" is downwards through y = 500, between x = 200 and 800.
constexpr const char* kDoor = R"({"name": "door", "line": [[0.2, 0.5], [0.8, 0.5]]})";
constexpr const char* kTill = R"({"name": "till", "polygon": [[0.4, 0.4], [0.6, 0.4], [0.6, 0.6], [0.4, 0.6]]})";

constexpr std::uint64_t kTenth = 100'000'000;
constexpr std::int64_t kNewYear = 1'767'225'600'000'000;  // 2026, in microseconds.

std::string file_of(const std::string& zones) {
  return R"({"version": 1, "zones": [)" + zones + "]}";
}

// By its feet. Its margin is 10.8 pixels.
Detection person(Point feet, std::uint64_t id = 1) {
  return object_at("person", 0, 0.9F, static_cast<float>(feet.x - 20), static_cast<float>(feet.y - 100), 40, 100, id);
}

Detection as_class(Detection object, const char* label, float confidence = 0.9F) {
  object.label = label;
  object.confidence = confidence;
  return object;
}

// Ten frames a second.
struct Scene {
  explicit Scene(const std::string& zones) : counter(parse_zones(file_of(zones))) {}

  void show(const std::vector<Detection>& objects) {
    counter.update({frames / 10.0, frames * kTenth, kNewYear + std::int64_t{frames} * 100'000}, objects, view);
    ++frames;
    collect();
  }

  void finish() {
    counter.finish();
    collect();
  }

  void collect() {
    last = counter.report();
    events.insert(events.end(), last.events.begin(), last.events.end());
  }

  void walk(const std::vector<Point>& path, std::uint64_t id = 1) {
    for (const Point feet : path) show({person(feet, id)});
  }

  void wait(int count) {
    for (int i = 0; i < count; ++i) show({});
  }

  std::vector<std::string> told() const {
    std::vector<std::string> texts;
    texts.reserve(events.size());
    for (const ZoneEvent& event : events) texts.push_back(concat(event.zone->name, ' ', event.direction()));
    return texts;
  }

  ZoneCounter counter;
  View view = whole({1000, 1000});
  int frames = 0;
  ZoneReport last;
  std::vector<ZoneEvent> events;
};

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

TEST(ZoneEventLog, KeepsWhatAReaderHasYetToTakeButGivesALateOneNoHistory) {
  const auto log = std::make_shared<EventLog>();
  const auto add = [&](std::uint64_t id) { return log->add_frame({.events = {{.track_id = id}}}); };
  EventReader early(log, {});
  for (std::uint64_t id = 0; id < 1000; ++id) add(id);
  EventReader late(log, std::chrono::steady_clock::now() + std::chrono::hours(1));
  const EventLog::Mark mark = add(1000);
  const std::vector<ZoneEvent> all = early.take_frame(mark);
  ASSERT_EQ(all.size(), 1001);
  for (std::size_t i = 0; i < all.size(); ++i) ASSERT_EQ(all[i].track_id, i);
  EXPECT_THAT(early.take_frame(mark), IsEmpty());
  EXPECT_EQ(late.take_frame(mark).size(), 1);
  for (int i = 0; i < 11000; ++i) add(0);
  EXPECT_EQ(early.take_frame(add(0)).size(), 10000);
}

TEST(ZoneJson, HasEventsAndTotals) {
  Scene scene(concat(kDoor, ',', kTill));
  scene.walk({{500, 450}, {500, 500}, {500, 700}});
  const FrameRecord record{.stream = "front",
                           .frame = 2,
                           .pts = 2 * kTenth,
                           .analysis = {.frame = {1000, 1000},
                                        .source = ObjectSource::inferred,
                                        .objects = {person({500, 700}), {.label = "cat"}},
                                        .tracker = TrackerState()},
                           .counted = scene.last};
  auto line = nlohmann::json::parse(json_line(record));
  EXPECT_EQ(line["objects"][0]["track_id"], 1);
  EXPECT_EQ(line["objects"][0]["predicted"], false);
  EXPECT_TRUE(line["objects"][1].at("track_id").is_null());
  EXPECT_EQ(line["zones"], nlohmann::json::parse(R"([{"name": "door", "type": "line", "in": 1, "out": 0,
      "classes": {"person": {"in": 1, "out": 0}}}, {"name": "till", "type": "polygon", "occupancy": 0, "in": 1, "out": 1,
      "classes": {"person": {"occupancy": 0, "in": 1, "out": 1}}}])"));
  ASSERT_EQ(line["events"].size(), 2);
  nlohmann::json& left = line["events"][1];
  EXPECT_EQ(left, nlohmann::json::parse(json_line(record, scene.last.events[1])));
  EXPECT_THAT(left["time"].get<std::string>(), testing::MatchesRegex("2[-0-9]{9}T[0-9:]{8}\\.[0-9]{3}Z"));
  EXPECT_THAT(left["id"].get<std::string>(), testing::MatchesRegex("[-0-9a-f]{36}"));
  left.erase("time");
  left.erase("id");
  EXPECT_EQ(left,
            nlohmann::json::parse(R"({"stream": "front", "frame": 2, "pts": 150000000, "type": "leave", "zone": "till",
      "direction": "out", "track_id": 1, "label": "person", "class_id": 0, "dwell_seconds": 0.15, "occupancy": 0,
      "in": 1, "out": 1})"));
}

TEST(ZonesFile, NamesEachMistakeAndItsPlace) {
  const auto second = [](const std::string& keys) { return file_of(concat(kDoor, R"(, {"name": "b", )", keys, '}')); };
  const std::string line = R"("line": [[0, 0], [1, 1]], )";
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "there is nothing"},
      {"{\"version\": 1,\n\"zones\": [,]}", "line 2, column 11"},
      {std::string("{\0}\0", 4), "not UTF-8"},
      {std::string(100000, '['), "nested too deeply"},
      {"[]", "the top level is []"},
      {R"({"zones": []})", "has no version"},
      {R"({"version": 2, "areas": 0})", "version is 2, and this release reads only version 1"},
      {R"({"version": "1"})", R"(version is "1". It must be the number 1)"},
      {R"({"version": 1})", "has no zones"},
      {R"({"version": 1, "lines": []})", R"(unknown key "lines")"},
      {file_of(""), "zones is []"},
      {file_of("{}"), "zones[0] has no name"},
      {file_of(R"({"name": 3})"), "zones[0].name is 3"},
      {file_of(concat(kDoor, ',', kDoor)), R"(zones[1] repeats the name "door")"},
      {second(R"("margin": 1)"), R"(zones[1] ("b") has no shape)"},
      {second(line + R"("class": ["car"])"), R"(zones[1] ("b") has the unknown key "class")"},
      {second(line + R"("line": [])"), R"(zones[1] has the key "line" twice)"},
      {second(line + R"("polygon": [])"), "has both"},
      {second(line + R"("classes": "car")"), R"(zones[1].classes ("b") is "car")"},
      {second(line + R"("classes": ["car", -1])"), "zones[1].classes[1]"},
      {second(line + R"("anchor": "feet")"), "zones[1].anchor"},
      {second(line + R"("margin": 20)"), "zones[1].margin"},
      {second(R"("line": [[0, 0], [1, 480]])"), R"(zones[1].line[1][1] ("b") is 480. It must be from 0 to 1: divide)"},
      {second(R"("line": [[0, 0], ["1", 1]])"), "without quotes"},
      {second(R"("line": [[0, 0], [1]])"), "zones[1].line[1] "},
      {second(R"("line": [0, 0, 1, 1])"), "two points"},
      {second(R"("line": [[1, 1], [1, 1]])"), "both ends at one point"},
      {second(R"("polygon": [[0, 0], [1, 1]])"), "3 to 1000 points"},
      {second(R"("polygon": [[0, 0], [0.5, 0.5], [1, 1]])"), "has no area"},
      {second(R"("polygon": [[0, 0], [0, 0], [0, 0]])"), "has no area"},
      {second(R"("polygon": [[0, 0], [1, 0], [0, 1], [1, 1]])"), "crosses itself, on the edge from [1, 0]"},
  };
  for (const auto& each : cases) EXPECT_THAT([&] { parse_zones(each.first); }, refuses_with(each.second));
}

TEST(ZonesFile, RefusesWhatIsPastALimitInAShortMessage) {
  const auto zone = [](const std::string& name, const std::string& more = "") {
    return concat(R"({"line": [[0, 0], [1, 1]], "name": ")", name, '"', more, '}');
  };
  const auto times = [](int count, const std::string& text, const char* between) {
    return join(std::vector(count, text), between);
  };
  EXPECT_EQ(parse_zones(file_of(zone(times(10000, "é", "")))).size(), 1);
  std::vector<std::string> many(1500);
  for (std::size_t i = 0; i < many.size(); ++i) many[i] = zone(concat("cell ", i));
  EXPECT_EQ(parse_zones(file_of(join(many, ","))).size(), many.size());
  const std::string letters(50000, 'a');
  const std::vector<std::pair<std::string, std::string>> cases{
      {zone(letters), "zones[0].name has 50000 characters, and the limit is 10000"},
      {zone("a", concat(R"(, "classes": [")", letters, "\"]")), "classes[0] (\"a\") has 50000 characters"},
      {zone("a", concat(R"(, "classes": [)", times(40000, "[{}]", ","), ']')), "too many objects"},
      {zone("a", concat(", \"", letters, "\": 1")), "unknown key"},
      {zone("a", concat(", \"", letters, "\": 1, \"", letters, "\": 1")), "twice"},
      {'"' + letters, "strict JSON"},
  };
  for (const auto& each : cases) {
    const auto parse = [&] { parse_zones(file_of(each.first)); };
    EXPECT_THAT(parse, refuses_with(each.second));
    EXPECT_THAT(parse, testing::Not(refuses_with(std::string(300, 'a'))));
  }
}

TEST(ZonesFile, IsNamedInItsErrorsAndMayComeFromWindows) {
  const TempFolder folder;
  EXPECT_EQ(read_zones_file(folder.write("a.json", "\xEF\xBB\xBF" + file_of(kDoor) + "\r\n")).at(0).name, "door");
  EXPECT_THAT([&] { read_zones_file(folder.write("b.json", "{}")); }, refuses_with("b.json\", the top level has no"));
  EXPECT_THAT([&] { read_zones_file(folder / "c.json"); }, refuses_with("c.json\": No such file"));
  EXPECT_THAT([&] { read_zones_file(folder / ""); }, refuses_with("Is a directory"));
  EXPECT_THAT([&] { read_zones_file(folder.write("d.json", std::string(2000000, ' '))); }, refuses_with("over 1 MB"));
}

}  // namespace
}  // namespace gsttorch::test
