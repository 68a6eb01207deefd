// What a survey found, as the spreadsheets, the report and the closing table use it.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "apps/survey/coverage.hpp"
#include "apps/survey/event_spool.hpp"
#include "apps/survey/statistics.hpp"
#include "apps/survey/timeline.hpp"
#include "apps/survey/times.hpp"
#include "engine/analytics/zones/zone.hpp"
#include "engine/core/geometry.hpp"

namespace gsttorch::app::survey {

// The report gives inputs their own pages if they are this few, and only so many zones their own tables and plots.
inline constexpr std::size_t kMostDetailedInputs = 8;
inline constexpr std::size_t kMostDetailedZones = 12;

struct Peak {
  Period period;
  std::uint64_t count = 0;
};

// Of one input, or of all.
struct Counts {
  std::vector<ClassTallies> zones;
  std::optional<Timeline> timeline;
  std::map<std::size_t, AttributeTallies> attributes;  // By the zone's index.
  std::vector<Peak> peaks;  // Each zone's busiest hour, or interval if that is longer or the input is shorter.
};

struct Recording {
  std::string shown;  // The input's path or address.
  std::string title;  // Its short name.
  bool is_whole = true;
  bool is_live = false;
  TimeScale scale;
  double zero = 0;  // The time at which the video starts.
  Period period;    // It holds all frames and events.
  Coverage coverage;
  EventSpool::Batch events;
  std::vector<std::uint64_t> in_and_out;  // Two for each zone.

  // If there are too many inputs, only the first has these.
  bool is_detailed = false;
  Size picture;  // Upright.
  std::filesystem::path scene;
  std::string heat_map;  // A PNG file's bytes. It is empty if nothing moved.
  Counts counts;
};

struct Findings {
  std::vector<Zone> zones;
  int interval = 0;
  std::string model;
  std::vector<std::string> attributes;
  std::vector<std::string> labels;
  // The indices of those that it counted in any input, or that it names.
  std::vector<std::map<std::string, std::size_t>> labels_of_zone;
  std::vector<Recording> recordings;
  std::vector<Recording> missing;  // The inputs that gave no results.
  Counts overall;

  // Returns its index.
  std::size_t add_label(std::size_t zone, const std::string& label) {
    const auto index = static_cast<std::size_t>(std::ranges::find(labels, label) - labels.begin());
    if (index == labels.size()) labels.push_back(label);
    labels_of_zone[zone].emplace(label, index);
    return index;
  }
};

}  // namespace gsttorch::app::survey
