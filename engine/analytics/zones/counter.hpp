// Turns tracked objects into crossings, entries and exits.
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <span>

#include "engine/analytics/tracking/observation_clock.hpp"
#include "engine/analytics/zones/attribute_filter.hpp"
#include "engine/analytics/zones/class_vote.hpp"
#include "engine/analytics/zones/moment.hpp"
#include "engine/analytics/zones/report.hpp"
#include "engine/analytics/zones/speedometer.hpp"
#include "engine/core/view.hpp"

namespace gsttorch {

// One thread at a time. Each report holds the events since the one before.
class ZoneCounter {
 public:
  explicit ZoneCounter(std::vector<Zone> zones = {});

  // How long an object may go without a detection before it has left.
  void set_max_age(double seconds) { max_age_ = seconds; }

  // For a frame in which a model looked for objects. Only those that have an id and were really seen count, since a
  // prediction may cross a line that its object stops short of. `overlooked` has the paths that no model looked for.
  void update(const Moment& now, std::span<const Detection> objects, const View& view,
              std::span<const std::uint64_t> overlooked = {});

  // No more will be seen of the objects, so what was waiting for that is decided. Those in view stay where they are.
  void finish();
  // Whether finish() might count something.
  bool is_undecided() const;

  // All objects have left. The totals go on.
  void leave_all();

  ZoneReport report();

  // How many events were left out because no classifier had answered what a zone's filter asks.
  std::uint64_t unanswered() const { return unanswered_; }

  std::size_t remembered() const;

 private:
  enum class Side : std::uint8_t { unknown, out, in };

  struct Observation {
    Moment when;
    UprightBox box;
  };

  struct ObjectClass {
    std::string label;
    std::optional<int> id;
  };

  // An event, less its zone and object.
  struct Count {
    bool inward = false;
    Moment when;
    ObjectClass kind;
    std::optional<double> dwell_seconds;
    std::optional<double> speed_kmh;
    std::vector<Attribute> attributes;
  };

  // A crossing that waits for the boxes after it, which its speed is fitted to as well.
  struct UntimedCrossing {
    std::size_t zone = 0;
    bool inward = false;
    Moment when;
  };

  // An event that waits for an answer which its zone's filter needs.
  struct UnansweredCount {
    std::size_t zone = 0;
    Count what;
  };

  struct Object {
    std::uint64_t path = 0;  // Its key in the maps. An id may pass to another object.
    std::uint64_t id = 0;
    std::vector<Detection> ancestors;  // Only their classes.
    ClassVote vote;
    TrackAnswers answers;
    double first_seen = 0;
    ObservationClock::Reading observed_at;
    Observation before;  // The same as the latest, at first.
    Observation latest;
    std::unique_ptr<Speedometer> speedometer;  // Only if a zone measures speeds.
    std::vector<UntimedCrossing> untimed;      // Oldest first.
    std::vector<UnansweredCount> unanswered;   // Oldest first.
  };

  // What a zone remembers of an object, whatever its class and its attributes, since they may yet change.
  struct Visit {
    std::optional<double> past_margin_since;

    Moment entered;
    Moment last_inside;
    std::optional<ObjectClass> entered_as;  // Once its entry has been counted.
    std::vector<Attribute> accepted;        // The latest attributes that the zone's filter accepted.
    bool rejected = false;                  // The filter rejected it when it was last seen.
    Speedometer::Stay stay;
    bool outside = false;  // It is out of the polygon by more than a small tolerance, but not clear of it.

    Moment crossed;
    Side counted = Side::unknown;  // The side of the line that it was last well on.
    Side latest = Side::unknown;   // The side that it is on now, unless it is nearly on the line.
    bool went_through = false;     // Its last change of side was between the line's ends.

    bool has_crossed() const {
      return went_through && counted != Side::unknown && latest != Side::unknown && latest != counted;
    }
  };

  struct CountedZone {
    ZoneState state;
    std::vector<Point> points;  // On an upright picture of true proportions, whose area is 1.
    double length = 0;          // Of a line, in the same measure.
    // For a polygon, those inside. For a line, all objects.
    std::map<std::uint64_t, Visit> visits;
  };

  void set_aspect(const View& view);
  void admit(const Detection& detection, std::vector<Detection> ancestors, std::span<const Attribute* const> attributes,
             const Moment& now, const View& view);
  void observe(Object& object, const Detection& detection, const Moment& when, const View& view);
  Moment moment_before(const Moment& now, double seconds) const;
  Segment step_of(const Object& object, Anchor anchor) const;
  void visit_line(CountedZone& counted, Object& object, const Segment& step, double margin);
  void visit_polygon(CountedZone& counted, Object& object, const Segment& step, double margin);
  static bool is_clear(Visit& visit, double now, double distance, double margin);
  void decide_crossing(CountedZone& counted, Object& object, Visit& visit);
  void time_crossings(Object& object, bool is_last_chance);
  void count_crossing(CountedZone& counted, Object& object, bool inward, const Moment& when,
                      std::optional<double> speed_kmh);
  void await_answer(const CountedZone& counted, Object& object, std::initializer_list<Count> counts);
  void count_answered(Object& object);
  void give_up_waiting();
  void follow_filter(CountedZone& counted, const Object& object, Visit& visit);
  static bool has_class_for(const Zone& zone, const Object& object);
  static bool is_wanted(const Zone& zone, const Object& object, const Visit& visit);
  void count_entry(CountedZone& counted, const Object& object, Visit& visit);
  static Count exit_of(const Zone& zone, const Object& object, const Visit& visit, ObjectClass kind);
  void count_exit(CountedZone& counted, const Object& object, Visit& visit);
  void leave(CountedZone& counted, Object& object);
  bool has_vanished(const Object& object) const;
  void expire_missing();
  void count(CountedZone& counted, const Object& object, Count what);

  std::vector<CountedZone> zones_;
  std::map<std::uint64_t, Object> objects_;
  std::vector<ZoneEvent> events_;
  Point corner_;  // The picture's bottom right.
  ObservationClock clock_;
  std::optional<Moment> last_update_;
  double max_age_ = 2;
  std::uint64_t unanswered_ = 0;
  bool measures_speed_ = false;
};

}  // namespace gsttorch
