// How events get from the counter into JSON.
#include <chrono>
#include <nlohmann/json.hpp>

#include "engine/analytics/zones/event_log.hpp"
#include "engine/sinks/json_line.hpp"
#include "tests/engine/analytics/zone_scene.hpp"

namespace gsttorch::test::zone_scene {
namespace {

using testing::IsEmpty;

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

}  // namespace
}  // namespace gsttorch::test::zone_scene
