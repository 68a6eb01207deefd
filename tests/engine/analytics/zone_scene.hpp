// Plays scripted objects to a ZoneCounter.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/analytics/zones/counter.hpp"
#include "engine/analytics/zones/zones_file.hpp"
#include "engine/core/text.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test::zone_scene {

// In a frame of 1000x1000, "in" is downwards through y = 500, between x = 200 and 800.
inline constexpr const char* kDoor = R"({"name": "door", "line": [[0.2, 0.5], [0.8, 0.5]]})";
inline constexpr const char* kTill = R"({"name": "till", "polygon": [[0.4, 0.4], [0.6, 0.4], [0.6, 0.6], [0.4, 0.6]]})";

inline constexpr std::uint64_t kTenth = 100'000'000;
inline constexpr std::int64_t kNewYear = 1'767'225'600'000'000;  // 2026, in microseconds.

inline std::string file_of(const std::string& zones) {
  return R"({"version": 1, "zones": [)" + zones + "]}";
}

// By its feet. Its margin is 10.8 pixels.
inline Detection person(Point feet, std::uint64_t id = 1) {
  return object_at("person", 0, 0.9F, static_cast<float>(feet.x - 20), static_cast<float>(feet.y - 100), 40, 100, id);
}

inline Detection as_class(Detection object, const char* label, float confidence = 0.9F) {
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

}  // namespace gsttorch::test::zone_scene
