#include "engine/sinks/json_line.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "engine/analytics/zones/moment.hpp"
#include "engine/core/run_length.hpp"

namespace gsttorch {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr double kPixelSteps = 100;
constexpr double kConfidenceSteps = 10000;
constexpr double kAngleSteps = 100000;
constexpr double kSecondSteps = 1000;
constexpr double kSpeedSteps = 100;

double to_nearest(double value, double steps) {
  return std::round(value * steps) / steps;
}

template <class T>
OrderedJson or_null(const std::optional<T>& value) {
  return value ? OrderedJson(*value) : OrderedJson(nullptr);
}

// As GStreamer's image-orientation tag names it.
const char* name_of(const Orientation& orientation) {
  constexpr std::array kNames{"rotate-0",        "flip-rotate-0", "flip-rotate-180", "rotate-180",
                              "flip-rotate-270", "rotate-270",    "rotate-90",       "flip-rotate-90"};
  return kNames.at((orientation.mirror_x ? 1 : 0) + (orientation.mirror_y ? 2 : 0) + (orientation.transpose ? 4 : 0));
}

// The double with the float's shortest digits. The float's exact value would take twice as many.
double with_shortest_digits(float value) {
  std::array<char, 32> digits{};
  double shortest = value;
  std::from_chars(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr, shortest);
  return shortest;
}

OrderedJson json_of(const Attribute& attribute) {
  const double confidence = to_nearest(attribute.confidence, kConfidenceSteps);
  switch (attribute.kind) {
    case Attribute::Kind::label:
      return {{"label", attribute.label}, {"class_id", or_null(attribute.class_id)}, {"confidence", confidence}};
    case Attribute::Kind::text:
      return {{"text", attribute.label}, {"confidence", confidence}};
    case Attribute::Kind::skipped:
      return {{"skipped", true}};
    case Attribute::Kind::embedding:
      break;
  }
  OrderedJson values = OrderedJson::array();
  if (attribute.embedding) {
    for (const float value : *attribute.embedding) values.push_back(with_shortest_digits(value));
  }
  return {{"embedding", std::move(values)}};
}

void add_attributes(OrderedJson& to, const std::vector<Attribute>& attributes, JsonOptions options) {
  for (const Attribute& attribute : attributes) {
    if (attribute.kind == Attribute::Kind::embedding && !options.embeddings) continue;
    to["attributes"][attribute.name] = json_of(attribute);
  }
}

OrderedJson json_of(const RotatedBox& box) {
  return {{"cx", to_nearest(box.centre.x, kPixelSteps)},
          {"cy", to_nearest(box.centre.y, kPixelSteps)},
          {"width", to_nearest(box.width, kPixelSteps)},
          {"height", to_nearest(box.height, kPixelSteps)},
          {"angle", to_nearest(box.angle, kAngleSteps)}};
}

OrderedJson json_of(const std::vector<Keypoint>& keypoints) {
  OrderedJson points = OrderedJson::array();
  for (const auto& [position, confidence] : keypoints) {
    points.push_back(OrderedJson::array_t{to_nearest(position.x, kPixelSteps), to_nearest(position.y, kPixelSteps),
                                          to_nearest(confidence, kConfidenceSteps)});
  }
  return points;
}

OrderedJson json_of(const RunLengths& runs) {
  return {{"size", {runs.frame.height, runs.frame.width}}, {"counts", compress_runs(runs)}};
}

// After torchtrack, every object has the keys of tracking, even one with no track id yet.
OrderedJson json_of(const Detection& detection, const FrameAnalysis& analysis, JsonOptions options) {
  OrderedJson object = OrderedJson::object();
  object["id"] = detection.id;
  if (detection.parent) object["parent"] = *detection.parent;
  object["label"] = detection.label;
  object["class_id"] = or_null(detection.class_id);
  object["confidence"] = to_nearest(detection.confidence, kConfidenceSteps);
  object["x"] = to_nearest(detection.box.left, kPixelSteps);
  object["y"] = to_nearest(detection.box.top, kPixelSteps);
  object["width"] = to_nearest(detection.box.width(), kPixelSteps);
  object["height"] = to_nearest(detection.box.height(), kPixelSteps);
  if (analysis.tracker || detection.track_id()) {
    object["track_id"] = or_null(detection.track_id());
    object["predicted"] = detection.is_predicted();
  }
  if (detection.crop_skipped) object["skipped"] = true;
  add_attributes(object, detection.attributes, options);
  if (detection.rotated) object["rotated"] = json_of(*detection.rotated);
  if (!detection.keypoints.empty()) object["keypoints"] = json_of(detection.keypoints);
  if (detection.mask && options.masks) {
    object["mask"] = json_of(run_lengths_of(*detection.mask, detection.box, analysis.frame));
  }
  return object;
}

// Skipped crops are marked on their objects instead.
void add_skipped_tiles(OrderedJson& line, const FrameAnalysis& analysis) {
  for (const CoverageEntry& entry : analysis.coverage) {
    if (entry.kind != CoverageEntry::Kind::inferred || entry.is_within) continue;
    for (const Box& area : entry.skipped_areas) {
      const Rect tile = pixels_in(overlap_of(area, entry.visible));
      if (tile.width > 0 && tile.height > 0)
        line["skipped_areas"].push_back({{"x", tile.x}, {"y", tile.y}, {"width", tile.width}, {"height", tile.height}});
    }
  }
}

void add_totals(OrderedJson& to, const ZoneTotals& totals, bool is_line) {
  if (!is_line) to["occupancy"] = totals.occupancy();
  to["in"] = totals.in;
  to["out"] = totals.out;
}

OrderedJson json_of(const ZoneState& state) {
  OrderedJson zone = OrderedJson::object();
  zone["name"] = state.zone->name;
  zone["type"] = state.zone->is_line() ? "line" : "polygon";
  add_totals(zone, state.totals, state.zone->is_line());
  OrderedJson& classes = zone["classes"] = OrderedJson::object();
  if (!state.classes) return zone;
  for (const auto& [label, totals] : *state.classes) add_totals(classes[label], totals, state.zone->is_line());
  return zone;
}

OrderedJson json_of(const FrameRecord& record, const ZoneEvent& event, JsonOptions options) {
  OrderedJson out = OrderedJson::object();
  out["id"] = event.id;
  out["stream"] = record.stream;
  if (!event.source.empty()) out["source"] = event.source;
  out["time"] = event.time;
  out["frame"] = record.frame;
  out["pts"] = or_null(event.pts);
  out["type"] = event.type();
  out["zone"] = event.zone->name;
  out["direction"] = event.direction();
  out["track_id"] = event.track_id;
  out["label"] = event.label;
  out["class_id"] = or_null(event.class_id);
  add_attributes(out, event.attributes, options);
  if (event.dwell_seconds) out["dwell_seconds"] = to_nearest(*event.dwell_seconds, kSecondSteps);
  if (event.speed_kmh) out["speed_kmh"] = to_nearest(*event.speed_kmh, kSpeedSteps);
  add_totals(out, event.totals, event.zone->is_line());
  return out;
}

std::string as_line(const OrderedJson& json) {
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
}

}  // namespace

std::string json_line(const FrameRecord& record, JsonOptions options) {
  const FrameAnalysis& analysis = record.analysis;
  OrderedJson line = {{"stream", record.stream},         {"frame", record.frame},
                      {"pts", or_null(record.pts)},      {"width", analysis.frame.width},
                      {"height", analysis.frame.height}, {"inferred", analysis.source == ObjectSource::inferred}};
  if (record.unix_microseconds) line["time"] = utc_text(*record.unix_microseconds);
  if (record.closing) line["closing"] = true;
  if (!record.source.empty()) line["source"] = record.source;
  if (record.orientation != Orientation{}) line["orientation"] = name_of(record.orientation);
  add_skipped_tiles(line, analysis);
  add_attributes(line, analysis.attributes, options);
  OrderedJson& objects = line["objects"] = OrderedJson::array();
  for (const Detection& detection : analysis.objects) objects.push_back(json_of(detection, analysis, options));
  if (record.counted) {
    OrderedJson& events = line["events"] = OrderedJson::array();
    for (const ZoneEvent& event : record.counted->events) events.push_back(json_of(record, event, options));
    OrderedJson& zones = line["zones"] = OrderedJson::array();
    for (const ZoneState& state : record.counted->zones) zones.push_back(json_of(state));
  }
  return as_line(line);
}

std::string json_line(const FrameRecord& record, const ZoneEvent& event, JsonOptions options) {
  return as_line(json_of(record, event, options));
}

}  // namespace gsttorch
