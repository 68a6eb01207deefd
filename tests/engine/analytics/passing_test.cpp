// The tracker and the counter together, on objects that pass through the picture.
#include <random>

#include "engine/analytics/tracking/tracker.hpp"
#include "engine/analytics/zones/counter.hpp"
#include "engine/analytics/zones/zones_file.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

constexpr Size kRoad{1280, 960};

// A line down the middle, one across it, and the whole picture.
class Road {
 public:
  void show(double seconds, const std::vector<Box>& boxes, float confidence = 0.9F) {
    std::vector<Detection> objects;
    for (const Box& box : boxes) {
      const Box shown{std::max(box.left, 0.0F), std::max(box.top, 0.0F), std::min<float>(box.right, kRoad.width),
                      std::min<float>(box.bottom, kRoad.height)};
      if (shown.width() < 2 || shown.height() < 2) continue;
      objects.push_back(object_at("car", 0, confidence, shown.left, shown.top, shown.width(), shown.height()));
    }
    tracker_.update({seconds}, kRoad, objects);
    counter_.update({seconds}, objects, whole(kRoad));
  }

  void end() { counter_.finish(); }

  std::uint64_t crossings() {
    const std::vector<ZoneState> zones = counter_.report().zones;
    return zones[0].totals.in + zones[0].totals.out + zones[1].totals.in + zones[1].totals.out;
  }

  ZoneTotals visits() { return counter_.report().zones[2].totals; }

 private:
  Tracker tracker_;
  ZoneCounter counter_{parse_zones(R"({"version": 1, "zones": [{"name": "down", "line": [[0.5, 0], [0.5, 1]]},
      {"name": "across", "line": [[0, 0.5], [1, 0.5]]}, {"name": "all", "polygon": [[0,0], [1,0], [1,1], [0,1]]}]})")};
};

// From beyond one edge to beyond the other, with each side of its box a little off.
Road road_after_a_pass(std::mt19937& random, double rate, float lengths_a_frame) {
  std::uniform_real_distribution<float> share;
  const float width = 30 + 40 * share(random);
  const float height = 30 + 40 * share(random);
  const bool vertical = random() % 2 == 0;
  const bool backwards = random() % 2 == 0;
  const float confidence = 0.5F + 0.4F * share(random);
  const float length = vertical ? height : width;
  const float way = length + static_cast<float>(vertical ? kRoad.height : kRoad.width);
  const float step = lengths_a_frame * length;
  const float start = -step * (1 + share(random));
  const auto off = [&](float size) { return 0.06F * size * (share(random) - 0.5F); };
  Road road;
  for (int frame = 0; start + step * static_cast<float>(frame) < way; ++frame) {
    const float gone = start + step * static_cast<float>(frame);
    const float place = (backwards ? way - gone : gone) - length;
    const float x = vertical ? 300 : place;
    const float y = vertical ? place : 300;
    road.show(frame / rate, {{x + off(width), y + off(height), x + width + off(width), y + height + off(height)}},
              confidence);
  }
  road.end();
  return road;
}

TEST(Passing, CountsOnceAtAnySpeedAndRateByAnyEdge) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const double rate : {0.3, 1.0, 5.0, 10.0, 60.0}) {
    for (const float speed : {0.08F, 0.3F, 0.6F, 1.25F, 3.0F}) {
      for (int trial = 0; trial < 8; ++trial) {
        Road road = road_after_a_pass(random, rate, speed);
        ASSERT_EQ(road.crossings(), 1) << rate << " frames a second, " << speed << " lengths a frame";
        ASSERT_EQ(road.visits().in, 1) << rate << " frames a second, " << speed << " lengths a frame";
      }
    }
  }
}

TEST(Passing, CountsOnceSomeoneWhoComesFromBehindAWallAndGoesBehindAnother) {
  for (const float step : {4.0F, 10.0F, 25.0F}) {
    Road road;
    for (int frame = 0; step * static_cast<float>(frame) < 700; ++frame) {
      const float top = 100 + step * static_cast<float>(frame);
      road.show(frame / 10.0, {{300, std::max(top, 200.0F), 340, std::min(top + 100, 800.0F)}});
    }
    EXPECT_EQ(road.visits().in, 1) << step;
  }
}

TEST(Passing, CountsEachOfAStreamOfFastObjectsInTwoLanes) {
  Road road;
  for (int frame = 0; frame < 80; ++frame) {
    std::vector<Box> boxes;
    for (int car = 0; car < 10; ++car) {
      const auto x = static_cast<float>(70 * frame - 330 * car - 100);
      boxes.push_back({x, 200, x + 50, 230});
      boxes.push_back({1230 - x, 280, 1280 - x, 310});
    }
    road.show(frame / 5.0, boxes);
  }
  EXPECT_EQ(road.crossings(), 20);
  EXPECT_EQ(road.visits().in, 20);
}

TEST(Passing, CountsACrossingMadeBeforeTheObjectHadAnId) {
  Road road;
  road.show(0, {});
  for (int frame = 1; frame < 6; ++frame) {
    const auto x = static_cast<float>(580 + 20 * frame);
    road.show(frame / 5.0, {{x, 200, x + 40, 300}}, 0.3F);
  }
  EXPECT_EQ(road.crossings(), 1);
}

TEST(Passing, KeepsSomeoneWhoStandsThroughAnOutageUntilTheyAreMissedAfterIt) {
  for (const double outage : {2.5, 30.0, 86400.0}) {
    Road road;
    const std::vector<Box> standing{{100, 200, 140, 300}};
    for (int frame = 0; frame < 10; ++frame) road.show(frame / 10.0, standing);
    // The first frames after it are damaged.
    for (int frame = 10; frame < 20; ++frame)
      road.show(outage + frame / 10.0, frame < 15 ? std::vector<Box>() : standing);
    EXPECT_THAT(road.visits(), testing::FieldsAre(1, 0)) << outage;
    for (int frame = 20; frame < 42; ++frame) road.show(outage + frame / 10.0, {});
    EXPECT_THAT(road.visits(), testing::FieldsAre(1, 1)) << outage;
  }
}

}  // namespace
}  // namespace gsttorch::test
