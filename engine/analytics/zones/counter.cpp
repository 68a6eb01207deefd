#include "engine/analytics/zones/counter.hpp"

#include <glib.h>

#include <utility>

#include "engine/analytics/tracking/family.hpp"

namespace gsttorch {
namespace {

// An object that fills the picture could never clear a margin in its own size, so it is taken to be no larger than
// this share of the picture's side.
constexpr double kLargestSize = 0.15;
// A box jumps about when its object is half hidden. So it must stay past the margin this long, or go twice as far.
constexpr double kSecondsPastMargin = 0.25;
// Within this share of the margin, an object is on the line and on neither side.
constexpr double kOnTheLine = 0.25;
// An object that is missing this long has vanished, though it may yet come back under its id.
constexpr double kSecondsToVanish = 0.75;
// A new object's entry waits this long for more votes, unless its class is this confident.
constexpr double kSecondsToVote = 1;
constexpr double kConfidentClass = 0.6;
// Keeps the feet of someone who is cut off by the picture's edge inside a polygon that reaches that edge.
constexpr double kInset = 1e-4;
// Someone whom no classifier ever sees may pace across a line for days.
constexpr std::size_t kMaxUnansweredEvents = 256;

std::string new_uuid() {
  return std::unique_ptr<gchar, decltype(&g_free)>(g_uuid_string_random(), g_free).get();
}

// Nothing for an object that does not count.
std::optional<std::uint64_t> path_of(const Detection& object) {
  if (!object.track || !object.track->id || object.track->predicted) return std::nullopt;
  return object.track->path.value_or(*object.track->id);
}

std::vector<Detection> classes_above(int object, const Family& family, std::span<const Detection> objects) {
  std::vector<Detection> ancestors;
  for (int up = family.parent_of(object); up != Family::kNone; up = family.parent_of(up)) {
    ancestors.push_back(
        {.label = objects[up].label, .class_id = objects[up].class_id, .vocabulary = objects[up].vocabulary});
  }
  return ancestors;
}

}  // namespace

ZoneCounter::ZoneCounter(std::vector<Zone> zones) : measures_speed_(std::ranges::any_of(zones, &Zone::measures_speed)) {
  for (Zone& zone : zones) zones_.push_back({.state = {std::make_shared<const Zone>(std::move(zone)), {}}});
}

void ZoneCounter::update(const Moment& now, std::span<const Detection> objects, const View& view,
                         std::span<const std::uint64_t> overlooked) {
  clock_.observe(now.seconds);
  set_aspect(view);
  expire_missing();
  for (const std::uint64_t path : overlooked) {
    if (const auto found = objects_.find(path); found != objects_.end()) {
      ObservationClock::leave_out_frame(found->second.observed_at);
    }
  }
  const std::vector<std::vector<const Attribute*>> attributes = attributes_with_descendants(objects);
  const Family family(objects);
  for (int i = 0; i < std::ssize(objects); ++i) {
    admit(objects[i], classes_above(i, family, objects),
          attributes.empty() ? std::span<const Attribute* const>() : attributes[i], now, view);
  }
  for (const Detection& object : objects) {
    if (const std::optional<std::uint64_t> path = path_of(object)) observe(objects_.at(*path), object, now, view);
  }
  for (CountedZone& counted : zones_) {
    if (counted.state.zone->is_line()) continue;
    for (auto& [id, visit] : counted.visits) {
      if (visit.entered_as) continue;
      const Object& object = objects_.at(id);
      if (object.vote.confidence() >= kConfidentClass || now.seconds - object.first_seen >= kSecondsToVote) {
        count_entry(counted, object, visit);
      }
    }
  }
  last_update_ = now;
}

void ZoneCounter::finish() {
  for (CountedZone& counted : zones_) {
    for (auto& [id, object] : objects_) {
      const auto entry = counted.visits.find(id);
      if (entry == counted.visits.end()) continue;
      if (counted.state.zone->is_line()) {
        decide_crossing(counted, object, entry->second);
      } else if (entry->second.outside || has_vanished(object)) {
        leave(counted, object);
      } else {
        const Zone& zone = *counted.state.zone;
        count_entry(counted, object, entry->second);
        if (has_class_for(zone, object) && judge(zone.attributes, object.answers) == Verdict::unanswered) ++unanswered_;
      }
    }
  }
  for (auto& [id, object] : objects_) time_crossings(object, true);
  give_up_waiting();
}

void ZoneCounter::give_up_waiting() {
  for (auto& [id, object] : objects_) unanswered_ += std::exchange(object.unanswered, {}).size();
}

bool ZoneCounter::is_undecided() const {
  const auto awaits_speed = [](const auto& entry) { return !entry.second.untimed.empty(); };
  if (measures_speed_ && std::ranges::any_of(objects_, awaits_speed)) return true;
  return std::ranges::any_of(zones_, [&](const CountedZone& counted) {
    const Zone& zone = *counted.state.zone;
    return std::ranges::any_of(counted.visits, [&](const auto& entry) {
      const Visit& visit = entry.second;
      if (zone.is_line()) return visit.has_crossed();
      const Object& object = objects_.at(entry.first);
      return visit.entered_as ? visit.outside || has_vanished(object) : is_wanted(zone, object, visit);
    });
  });
}

void ZoneCounter::leave_all() {
  finish();
  for (CountedZone& counted : zones_) {
    while (!counted.state.zone->is_line() && !counted.visits.empty()) {
      leave(counted, objects_.at(counted.visits.begin()->first));
    }
    counted.visits.clear();
  }
  give_up_waiting();
  objects_.clear();
  clock_ = {};
  last_update_.reset();
}

ZoneReport ZoneCounter::report() {
  ZoneReport report{.events = std::exchange(events_, {})};
  report.zones.reserve(zones_.size());
  for (const CountedZone& counted : zones_) report.zones.push_back(counted.state);
  return report;
}

std::size_t ZoneCounter::remembered() const {
  std::size_t entries = objects_.size();
  for (const CountedZone& counted : zones_) entries += counted.visits.size();
  return entries;
}

// Distances are measured in the picture's true proportions.
void ZoneCounter::set_aspect(const View& view) {
  const double stored = std::sqrt(view.pixel_aspect * view.area.width / view.area.height);
  const double width = view.orientation.transpose ? 1 / stored : stored;
  if (std::exchange(corner_, {width, 1 / width}) == corner_) return;
  for (CountedZone& counted : zones_) {
    counted.points = counted.state.zone->points;
    for (Point& point : counted.points) point = {point.x * corner_.x, point.y * corner_.y};
    counted.length = edge_of(counted.points, 0).length();
  }
}

Moment ZoneCounter::moment_before(const Moment& now, double seconds) const {
  if (!last_update_ || last_update_->seconds >= now.seconds) return now;
  return last_update_->towards(now, 1 - seconds / (now.seconds - last_update_->seconds));
}

// Takes in an object's answers, and what it did before its track had an id. It may have crossed a line by then.
void ZoneCounter::admit(const Detection& detection, std::vector<Detection> ancestors,
                        std::span<const Attribute* const> attributes, const Moment& now, const View& view) {
  const std::optional<std::uint64_t> path = path_of(detection);
  if (!path || !detection.track) return;
  const std::vector<TrailPoint>& trail = detection.track->trail;
  const auto [entry, is_new] = objects_.try_emplace(*path);
  Object& object = entry->second;
  object.id = detection.track->id.value_or(0);
  object.ancestors = std::move(ancestors);
  object.answers.add(attributes, now.seconds);
  count_answered(object);
  if (!is_new) return;
  object.path = *path;
  object.latest = {trail.empty() ? now : moment_before(now, trail.front().seconds_ago),
                   UprightBox::of(trail.empty() ? detection.box : trail.front().box, view)};
  object.first_seen = object.latest.when.seconds;
  for (const TrailPoint& point : trail) {
    const Detection earlier{.label = point.label,
                            .class_id = point.class_id,
                            .confidence = point.confidence,
                            .box = point.box,
                            .vocabulary = detection.vocabulary};
    observe(object, earlier, moment_before(now, point.seconds_ago), view);
  }
}

void ZoneCounter::observe(Object& object, const Detection& detection, const Moment& when, const View& view) {
  const Observation seen{when, UprightBox::of(detection.box, view)};
  const Point size = seen.box.size;
  object.before = std::exchange(object.latest, seen);
  object.observed_at = clock_.now();
  object.vote.add(detection);
  if (measures_speed_) {
    if (!object.speedometer) object.speedometer = std::make_unique<Speedometer>();
    object.speedometer->add(when.seconds, seen.box);
  }

  for (CountedZone& counted : zones_) {
    const Zone& zone = *counted.state.zone;
    const double margin = zone.margin * std::min(std::sqrt(size.x * size.y), kLargestSize);
    if (zone.is_line()) {
      visit_line(counted, object, step_of(object, zone.anchor), margin);
    } else {
      visit_polygon(counted, object, step_of(object, zone.anchor), margin);
    }
  }
  if (measures_speed_) time_crossings(object, false);
}

Segment ZoneCounter::step_of(const Object& object, Anchor anchor) const {
  const auto place_of = [&](const Observation& seen) {
    const Point place = seen.box.at(anchor);
    const auto inset = [](double share) { return std::clamp(share, kInset, 1 - kInset); };
    return Point{inset(place.x) * corner_.x, inset(place.y) * corner_.y};
  };
  return {place_of(object.before), place_of(object.latest)};
}

// A crossing counts once the object is clear of the line, so swaying on it counts nothing.
void ZoneCounter::visit_line(CountedZone& counted, Object& object, const Segment& step, double margin) {
  const Segment line = edge_of(counted.points, 0);
  const double length = counted.length;
  const double depth_before = line.side(step.from) / length;
  const double depth = line.side(step.to) / length;
  Visit& visit = counted.visits[object.path];
  if ((depth_before > 0) != (depth > 0)) {
    visit.went_through = step.aims_at(line);
    visit.crossed = object.before.when.towards(object.latest.when, depth_before / (depth_before - depth));
  }
  const Side side = depth > 0 ? Side::in : Side::out;
  visit.latest = std::abs(depth) > kOnTheLine * margin ? side : Side::unknown;
  const double distance = side == visit.counted ? 0 : std::abs(depth);
  if (is_clear(visit, object.latest.when.seconds, distance, margin) || visit.counted == Side::unknown) {
    decide_crossing(counted, object, visit);
  }
}

// `distance` is how far it has gone from where it is counted to be.
bool ZoneCounter::is_clear(Visit& visit, double now, double distance, double margin) {
  const double since = visit.past_margin_since.value_or(now);
  const bool clear = distance > 2 * margin || (distance > margin && now - since >= kSecondsPastMargin);
  visit.past_margin_since = distance > margin && !clear ? std::optional(since) : std::nullopt;
  return clear;
}

void ZoneCounter::decide_crossing(CountedZone& counted, Object& object, Visit& visit) {
  if (visit.has_crossed()) {
    const bool inward = visit.latest == Side::in;
    if (counted.state.zone->measures_speed()) {
      const auto later = std::ranges::upper_bound(object.untimed, visit.crossed.seconds, {},
                                                  [](const UntimedCrossing& each) { return each.when.seconds; });
      object.untimed.insert(later, {static_cast<std::size_t>(&counted - zones_.data()), inward, visit.crossed});
    } else {
      count_crossing(counted, object, inward, visit.crossed, std::nullopt);
    }
  }
  if (visit.latest != Side::unknown) visit.counted = visit.latest;
}

void ZoneCounter::time_crossings(Object& object, bool is_last_chance) {
  while (!object.untimed.empty()) {
    const auto [index, inward, when] = object.untimed.front();
    const Zone& line = *zones_[index].state.zone;
    if (!is_last_chance && !object.speedometer->is_ready(line, when.seconds, object.latest.when.seconds)) return;
    object.untimed.erase(object.untimed.begin());
    count_crossing(zones_[index], object, inward, when, object.speedometer->cross(line, when.seconds));
  }
}

void ZoneCounter::count_crossing(CountedZone& counted, Object& object, bool inward, const Moment& when,
                                 std::optional<double> speed_kmh) {
  const Detection& kind = object.vote.winner();
  if (!has_class_for(*counted.state.zone, object)) return;
  Count crossing{.inward = inward, .when = when, .kind = {kind.label, kind.class_id}, .speed_kmh = speed_kmh};
  const Verdict verdict = judge(counted.state.zone->attributes, object.answers);
  if (verdict == Verdict::unanswered) await_answer(counted, object, {crossing});
  if (verdict != Verdict::accepted) return;
  crossing.attributes = object.answers.list();
  count(counted, object, std::move(crossing));
}

void ZoneCounter::await_answer(const CountedZone& counted, Object& object, std::initializer_list<Count> counts) {
  if (object.unanswered.size() >= kMaxUnansweredEvents) {
    unanswered_ += counts.size();
    return;
  }
  const auto zone = static_cast<std::size_t>(&counted - zones_.data());
  for (const Count& each : counts) object.unanswered.push_back({zone, each});
}

void ZoneCounter::count_answered(Object& object) {
  for (UnansweredCount& each : std::exchange(object.unanswered, {})) {
    CountedZone& counted = zones_[each.zone];
    const Verdict verdict = judge(counted.state.zone->attributes, object.answers);
    if (verdict == Verdict::unanswered) {
      object.unanswered.push_back(std::move(each));
    } else if (verdict == Verdict::accepted) {
      each.what.attributes = object.answers.list();
      count(counted, object, std::move(each.what));
    }
  }
}

// The margin lies outside, so that even a polygon narrower than the margin can be entered.
void ZoneCounter::visit_polygon(CountedZone& counted, Object& object, const Segment& step, double margin) {
  const std::optional<Passage> passage = passage_through(counted.points, step);
  auto entry = counted.visits.find(object.path);
  if (passage) {
    const auto moment_at = [&](double share) { return object.before.when.towards(object.latest.when, share); };
    if (entry == counted.visits.end()) {
      entry = counted.visits.emplace(object.path, Visit{.entered = moment_at(passage->first)}).first;
    }
    Visit& visit = entry->second;
    visit.last_inside = moment_at(passage->last);
    if (object.speedometer) {
      object.speedometer->stay(*counted.state.zone, visit.stay, visit.entered.seconds, visit.last_inside.seconds);
    }
  }
  if (entry == counted.visits.end()) return;
  const double distance = passage && passage->last >= 1 ? 0 : distance_to_outline(counted.points, step.to);
  entry->second.outside = distance > kOnTheLine * margin;
  follow_filter(counted, object, entry->second);
  if (is_clear(entry->second, object.latest.when.seconds, distance, margin)) leave(counted, object);
}

// Someone who puts on a helmet leaves the zone of those without one, and enters it again on taking it off.
void ZoneCounter::follow_filter(CountedZone& counted, const Object& object, Visit& visit) {
  const std::vector<AttributeFilter>& filters = counted.state.zone->attributes;
  if (filters.empty()) return;
  const Verdict verdict = judge(filters, object.answers);
  if (verdict == Verdict::accepted) visit.accepted = object.answers.list();
  if (verdict == Verdict::rejected) count_exit(counted, object, visit);
  if (verdict == Verdict::rejected || visit.rejected) {
    visit.entered = visit.last_inside;
    visit.stay = {};
  }
  // It must be inside to enter, and not merely within the margin.
  const bool is_inside = visit.last_inside.seconds >= object.latest.when.seconds;
  visit.rejected = verdict == Verdict::rejected || (visit.rejected && !is_inside);
}

// A car and its plate are one object, so a child counts only in a zone that leaves out all that it lies in.
bool ZoneCounter::has_class_for(const Zone& zone, const Object& object) {
  const auto is_included = [&](const Detection& each) { return zone.classes.includes(each); };
  return is_included(object.vote.winner()) && std::ranges::none_of(object.ancestors, is_included);
}

bool ZoneCounter::is_wanted(const Zone& zone, const Object& object, const Visit& visit) {
  return !visit.rejected && has_class_for(zone, object) && judge(zone.attributes, object.answers) == Verdict::accepted;
}

// Once it has entered, a change of its class does not make it leave.
void ZoneCounter::count_entry(CountedZone& counted, const Object& object, Visit& visit) {
  if (visit.entered_as || !is_wanted(*counted.state.zone, object, visit)) return;
  const Detection& kind = object.vote.winner();
  const ObjectClass& entered_as = visit.entered_as.emplace(ObjectClass{kind.label, kind.class_id});
  count(counted, object,
        {.inward = true, .when = visit.entered, .kind = entered_as, .attributes = object.answers.list()});
}

ZoneCounter::Count ZoneCounter::exit_of(const Zone& zone, const Object& object, const Visit& visit, ObjectClass kind) {
  const double entered = visit.entered.seconds;
  const double left = visit.last_inside.seconds;
  Count exit{.when = visit.last_inside, .kind = std::move(kind), .dwell_seconds = left - entered};
  if (object.speedometer) exit.speed_kmh = object.speedometer->leave(zone, visit.stay, entered, left);
  return exit;
}

// It leaves as the class that it entered as, or one class's occupancy would never fall and another's would go below 0.
// For the same reason, it leaves with attributes that the filter accepts.
void ZoneCounter::count_exit(CountedZone& counted, const Object& object, Visit& visit) {
  std::optional<ObjectClass> entered_as = std::exchange(visit.entered_as, std::nullopt);
  if (!entered_as) return;
  const Zone& zone = *counted.state.zone;
  Count exit = exit_of(zone, object, visit, std::move(*entered_as));
  exit.attributes = zone.attributes.empty() ? object.answers.list() : visit.accepted;
  count(counted, object, std::move(exit));
}

void ZoneCounter::leave(CountedZone& counted, Object& object) {
  const auto entry = counted.visits.extract(object.path);
  if (!entry) return;
  Visit& visit = entry.mapped();
  count_entry(counted, object, visit);
  count_exit(counted, object, visit);
  const Zone& zone = *counted.state.zone;
  const Detection& winner = object.vote.winner();
  if (judge(zone.attributes, object.answers) != Verdict::unanswered || !has_class_for(zone, object)) return;
  const ObjectClass kind{winner.label, winner.class_id};
  await_answer(counted, object,
               {{.inward = true, .when = visit.entered, .kind = kind}, exit_of(zone, object, visit, kind)});
}

bool ZoneCounter::has_vanished(const Object& object) const {
  return clock_.missed_for(std::min(kSecondsToVanish, max_age_), object.observed_at);
}

// Someone who vanishes just past a line, as through a door, has crossed it.
void ZoneCounter::expire_missing() {
  for (auto entry = objects_.begin(); entry != objects_.end();) {
    Object& object = entry->second;
    const bool lost = clock_.missed_for(max_age_, object.observed_at);
    const bool vanished = has_vanished(object);
    for (CountedZone& counted : vanished ? std::span(zones_) : std::span<CountedZone>()) {
      if (counted.state.zone->is_line()) {
        decide_crossing(counted, object, counted.visits[object.path]);
        if (lost) counted.visits.erase(object.path);
      } else if (lost) {
        leave(counted, object);
      }
    }
    if (vanished) time_crossings(object, true);
    if (lost) unanswered_ += object.unanswered.size();
    entry = lost ? objects_.erase(entry) : std::next(entry);
  }
}

void ZoneCounter::count(CountedZone& counted, const Object& object, Count what) {
  ZoneState& state = counted.state;
  ClassTotals classes = state.classes ? *state.classes : ClassTotals();
  for (ZoneTotals* totals : {&state.totals, &classes[what.kind.label]}) ++(what.inward ? totals->in : totals->out);
  state.classes = std::make_shared<const ClassTotals>(std::move(classes));
  events_.push_back({.zone = state.zone,
                     .inward = what.inward,
                     .track_id = object.id,
                     .label = std::move(what.kind.label),
                     .class_id = what.kind.id,
                     .dwell_seconds = what.dwell_seconds,
                     .totals = state.totals,
                     .id = new_uuid(),
                     .time = utc_text(what.when.unix_microseconds),
                     .pts = what.when.pts,
                     .speed_kmh = what.speed_kmh,
                     .classes = state.classes,
                     .attributes = std::move(what.attributes)});
}

}  // namespace gsttorch
