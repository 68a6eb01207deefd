#include "apps/survey/results_reader.hpp"

#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "apps/common/console.hpp"
#include "apps/media/orientation_name.hpp"
#include "apps/survey/heat_map.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app::survey {
namespace {

using Json = nlohmann::json;

std::optional<double> number_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number() ? std::optional(found->get<double>()) : std::nullopt;
}

class ResultsReader {
 public:
  ResultsReader(Recording& recording, Findings& findings, EventSpool& spool)
      : recording_(recording), findings_(findings), spool_(spool), time_(recording.zero) {
    for (std::size_t i = 0; i < findings.zones.size(); ++i) zone_named_[findings.zones[i].name] = i;
  }

  void read(const Json& line) {
    time_ = time_of(line);
    for (const Json& event : line.at("events")) read_event(event);
    if (line.contains("closing")) return;
    recording_.coverage.add_frame(time_, line.at("inferred").get<bool>());
    if (recording_.is_detailed) read_objects(line);
  }

  void finish() {
    // The last frame ends where the next would start, and that moment belongs to no interval of this video.
    constexpr double kRounding = 0.02;
    Period period = recording_.coverage.extent().value_or(Period{time_, time_});
    period.end = std::max(period.start, period.end - kRounding);
    if (!recording_.is_live) period.start = recording_.zero;
    const EventSpool::Batch& events = recording_.events;
    if (events.count > 0) period = {std::min(period.start, events.earliest), std::max(period.end, events.latest)};
    recording_.period = period;
    if (recording_.is_live) recording_.zero = period.start;
    if (heat_map_) recording_.heat_map = heat_map_->png();
  }

 private:
  // Of a line or an event. It is rounded as events.csv shows it, so that both files agree on an event's interval.
  double time_of(const Json& entry) const {
    if (recording_.is_live) return parse_clock_time(entry.value("time", "")).value_or(time_);
    const std::optional<double> pts = number_at(entry, "pts");
    return pts ? recording_.zero + std::round(std::max(*pts, 0.0) / 1e6) / 1e3 : time_;
  }

  void read_event(const Json& entry) {
    const auto zone = zone_named_.find(entry.at("zone").get<std::string>());
    if (zone == zone_named_.end()) return;
    Event event{.time = time_of(entry),
                .track_id = entry.at("track_id").get<std::uint64_t>(),
                .zone = zone->second,
                .label = findings_.add_label(zone->second, entry.at("label").get<std::string>()),
                .inward = entry.at("direction") == "in",
                .speed_kmh = number_at(entry, "speed_kmh"),
                .dwell_seconds = number_at(entry, "dwell_seconds"),
                .answers = answers_of(entry)};
    if (event.speed_kmh) event.speed_kmh = std::round(*event.speed_kmh * 10) / 10;
    spool_.add(recording_.events, event);
  }

  void read_objects(const Json& line) {
    const auto side = [&](const char* key) { return std::clamp(line.at(key).get<int>(), 1, kLargestFrameSide); };
    const View view{{0, 0, side("width"), side("height")}, 1, orientation_named(line.value("orientation", ""))};
    if (!heat_map_) {
      recording_.picture = view.orientation.turn(view.area.size());
      heat_map_.emplace(recording_.picture);
    }
    HeatMap& heat_map = *heat_map_;
    heat_map.advance_to(time_);
    for (const Json& object : line.at("objects")) {
      const Json& track = object.at("track_id");
      const std::optional<Anchor> anchor = anchor_of(object);
      if (!anchor || track.is_null() || object.at("predicted").get<bool>()) continue;
      const auto pixels = [&](const char* key) { return object.at(key).get<float>(); };
      const Box box = Box::from_xywh(pixels("x"), pixels("y"), pixels("width"), pixels("height"));
      heat_map.add(track.get<std::uint64_t>(), time_, UprightBox::of(box, view), *anchor);
    }
  }

  // That of the first zone that counts the object's class, if any does.
  std::optional<Anchor> anchor_of(const Json& object) {
    const auto [entry, is_new] = anchors_.try_emplace(object.at("label").get<std::string>());
    if (!is_new) return entry->second;
    Detection example{.label = entry->first};
    if (object.at("class_id").is_number()) example.class_id = object.at("class_id").get<int>();
    const auto zone =
        std::ranges::find_if(findings_.zones, [&](const Zone& each) { return each.classes.includes(example); });
    if (zone != findings_.zones.end()) entry->second = zone->anchor;
    return entry->second;
  }

  Recording& recording_;
  Findings& findings_;
  EventSpool& spool_;
  std::map<std::string, std::size_t> zone_named_;
  std::map<std::string, std::optional<Anchor>> anchors_;
  std::optional<HeatMap> heat_map_;
  double time_;  // Of the latest line.
};

}  // namespace

void read_results(const std::filesystem::path& lines, Recording& recording, Findings& findings, EventSpool& spool) {
  std::ifstream file(lines);
  ResultsReader reader(recording, findings, spool);
  std::uint64_t number = 0;
  std::uint64_t first_bad = 0;
  for (std::string text; std::getline(file, text);) {
    ++number;
    try {
      reader.read(Json::parse(text));
    } catch (const Json::exception&) {
      if (first_bad == 0) first_bad = number;
    }
  }
  if (!file.eof()) {
    throw Error(Error::Kind::bad_file,
                concat("Cannot read ", lines, ": ", std::generic_category().message(errno), '.'));
  }
  if (first_bad != 0) {
    recording.is_whole = false;
    warn(concat(lines, " is damaged from line ", first_bad,
                " on, so its counts may be too low. Delete it, and run again."));
  }
  reader.finish();
}

}  // namespace gsttorch::app::survey
