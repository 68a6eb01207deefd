// The zones' totals and events for one frame.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "engine/analytics/zones/zone.hpp"

namespace gsttorch {

// Since the start.
struct ZoneTotals {
  std::uint64_t in = 0;
  std::uint64_t out = 0;

  // Of a polygon.
  std::uint64_t occupancy() const { return in - out; }
};

// By label. They add up to the zone's totals.
using ClassTotals = std::map<std::string, ZoneTotals>;

struct ZoneState {
  std::shared_ptr<const Zone> zone;
  ZoneTotals totals;
  std::shared_ptr<const ClassTotals> classes;  // Shared by the frames between two events. Null before the first.
};

struct ZoneEvent {
  std::shared_ptr<const Zone> zone;
  bool inward = false;
  std::uint64_t track_id = 0;
  std::string label;
  std::optional<int> class_id;
  std::optional<double> dwell_seconds;  // On leaving a polygon.
  ZoneTotals totals;                    // With this event.
  std::string id;                       // A UUID.
  // When and where it happened, which is before the frame that carries it.
  std::string time;                  // UTC, as in RFC 3339.
  std::optional<std::uint64_t> pts;  // Nanoseconds of stream time.
  std::string source;                // The file's path, if it is known.
  std::optional<double> speed_kmh;
  std::shared_ptr<const ClassTotals> classes;  // With this event.
  std::vector<Attribute> attributes;           // The track's.

  const char* direction() const { return inward ? "in" : "out"; }
  const char* type() const {
    if (zone->is_line()) return "cross";
    return inward ? "enter" : "leave";
  }
};

struct ZoneReport {
  std::vector<ZoneState> zones;
  std::vector<ZoneEvent> events;
};

}  // namespace gsttorch
