#include "engine/analytics/tracking/tracker.hpp"

#include <cmath>

#include "engine/analytics/tracking/agreed_rate.hpp"
#include "engine/analytics/tracking/aligned_boxes.hpp"
#include "engine/analytics/tracking/answers.hpp"
#include "engine/analytics/tracking/family.hpp"
#include "engine/core/object_geometry.hpp"

namespace gsttorch {
namespace {

// A lost track has left the picture once its box shows less than this share of what it did.
constexpr float kLeastInPicture = 0.5F;
constexpr int kMaxMissesOutside = 1;

// A track gets its id once its confidences add up to this.
constexpr float kEvidenceForId = 0.99F;
constexpr int kMaxMissesWithoutId = 1;

// These bound the memory that a flood of boxes can take.
constexpr std::ptrdiff_t kMaxLostTracks = 2000;
constexpr std::size_t kMaxEarlyObservations = 16;

// An object that is this many box sizes from its prediction has changed its speed. The others say by how much of that.
constexpr float kManoeuvreDistance = 0.24F;
constexpr float kManoeuvre = 0.65F;
constexpr float kManoeuvreWhenNew = 2.0F;

// Only an object that moves this many box sizes a second changes its size faster than the filter follows.
constexpr float kFastSizesPerSecond = 2.0F;
constexpr int kMaxMissesForGrowth = 2;

}  // namespace

void Tracker::update(FrameTime time, Size frame, std::span<Detection> objects,
                     std::span<const CoverageEntry> coverage) {
  const bool is_first = !inferred_at_;
  follow_size(frame);
  advance_to(time.seconds);
  load_detections(objects);
  int generations = generations_;
  for (const Track& track : tracks_) generations = std::max(generations, track.depth + 1);
  for (depth_ = 0; depth_ < generations; ++depth_) {
    find_overlooked(coverage);
    if (depth_ == 0) follow_pan();
    associate();
  }

  for (Track& track : tracks_) {
    track.overlooked = track.overlooked && track.match == kUnmatched;
    if (!track.overlooked) track.awaited_tile.reset();
    if (track.match != kUnmatched) {
      correct(track);
    } else if (track.overlooked) {
      ObservationClock::leave_out_frame(track.observed_at);
    } else if (++track.misses > kMaxMissesForGrowth) {
      track.filter.set_growth(0);
    }
  }
  start_tracks(is_first);
  link_parents();
  follow_looks();

  wanted_.assign(observations_.size(), 0);
  for (const Track& track : tracks_) {
    if (track.match != kUnmatched && track.confirmed()) wanted_[track.match] = 1;
  }
  for (Track& track : tracks_) {
    if (track.match != kUnmatched) observe(track, time);
  }
  prune();
}

void Tracker::pass(FrameTime time) {
  age(time.seconds);
}

void Tracker::reset() {
  tracks_.clear();
  inferred_at_.reset();
  clock_ = {};
  pan_ = {};
  scales_ = {};
  samples_ = 0;
  departed_ = {};
}

void Tracker::follow_size(Size frame) {
  if (frame == frame_) return;
  for (Track& track : tracks_) {
    const float across = static_cast<float>(frame.width) / static_cast<float>(frame_.width);
    const float down = static_cast<float>(frame.height) / static_cast<float>(frame_.height);
    track.filter.scale(across, down);
    const Homography scaling = Homography::scaling(across, down);
    for (Box* box : {&track.last.box, &track.began.box, &track.trusted.box, &track.doubted.box}) *box = scaling(*box);
    if (auto& parent = track.parent) parent->box = scaling(parent->box);
    const Box box = scaling(track.latest.box);
    track.latest = moved_to(std::move(track.latest), box);
    track.early.clear();
    track.unpanned.reset();
    track.awaited_tile.reset();
  }
  frame_ = frame;
}

void Tracker::age(double seconds) {
  clock_.observe(seconds);
  for (Track& track : tracks_) track.dormant = track.dormant || clock_.missed_for(max_age_, track.observed_at);
  std::erase_if(tracks_, [&](const Track& track) {
    const bool can_be_recognised = track.confirmed() && track.has_looks();
    return track.dormant && (!can_be_recognised || clock_.missed_for(std::max(max_age_, reid_age_), track.observed_at));
  });
  if (!clock_.after_outage()) return;
  for (Track& track : tracks_) {
    track.interrupted = true;
    track.filter.set_growth(0);
  }
}

void Tracker::advance_to(double seconds) {
  age(seconds);
  step_ = static_cast<float>(std::max(seconds - inferred_at_.value_or(seconds), clock_.step()));
  const float elapsed =
      clock_.after_outage() && step_ > kMaxPredictionSeconds ? static_cast<float>(clock_.step()) : step_;
  for (Track& track : tracks_) {
    if (!track.dormant) {
      track.filter.predict(elapsed);
      track.predicted_seconds += elapsed;
      if (track.unpanned) track.unpanned->filter.predict(elapsed);
    }
    track.unseen_seconds += step_;
    track.match = kUnmatched;
    track.overlooked = false;
  }
  inferred_at_ = seconds;
}

void Tracker::load_detections(std::span<Detection> objects) {
  observations_.clear();
  boxes_.clear();
  const Family family(objects);
  generations_ = family.generations();
  for (int i = 0; i < std::ssize(objects); ++i) {
    Detection& object = objects[i];
    observations_.push_back({&object, usable_confidence(object), Truncation(boxes_.emplace_back(object.box), frame_),
                             family.parent_of(i), family.depth_of(i)});
  }
  index_.rebuild(boxes_, frame_);
  read_looks();
}

void Tracker::correct(Track& track) {
  if (const auto unpanned = std::exchange(track.unpanned, std::nullopt);
      unpanned && track.match_kind == MatchKind::unpanned) {
    track.filter = unpanned->filter;
    track.last.box = unpanned->last;
    track.match_kind = MatchKind::overlap;
  }
  if (track.jumped && track.match_kind != MatchKind::overlap) {
    // The jump was not confirmed, so the track begins where it landed.
    if (track.early.size() > 1) track.early.erase(track.early.begin(), track.early.end() - 1);
    track.filter = KalmanFilter(track.last.box);
    track.filter.predict(track.unseen_seconds);
  } else if (track.match_kind == MatchKind::in_place) {
    track.filter.move_to(track.last.box);
  }
  const auto [expected, seen] = completed(track.filter.box(), track.last, truncated_box(track.match));
  if (track.last.cut.any()) track.filter.move_to(expected);
  const bool is_new = track.hits < kHitsForVelocity;
  const bool may_manoeuvre = is_new || track.match_kind == MatchKind::distance || track.filter.growth() != 0;
  if (const float seconds = track.unseen_seconds; seconds > 0 && may_manoeuvre) {
    const float off = centre_distance(expected, seen) / std::sqrt(expected.area());
    if (off > kManoeuvreDistance)
      track.filter.allow_for_manoeuvre(off * (is_new ? kManoeuvreWhenNew : kManoeuvre), seconds);
  }
  track.filter.correct(seen);
  if (track.match_kind == MatchKind::part) track.filter.move_to(seen);
  track.jumped = track.match_kind == MatchKind::jump;
  follow_growth(track);
}

// A vehicle near the camera grows or shrinks by a tenth in a frame. Jitter and occlusion change a box too, but not its
// width and its height alike, and not twice in a row.
void Tracker::follow_growth(Track& track) const {
  const auto& [box, cut] = truncated_box(track.match);
  const std::optional<float> before = std::exchange(track.last_growth, std::nullopt);
  const float seconds = track.unseen_seconds;
  if (cut.any() && !track.last.cut.any()) return;  // It is leaving the picture as it was.
  track.filter.set_growth(0);
  if (track.last.cut.any() || seconds <= 0 || track.jumped || track.interrupted) return;
  const Box& last = track.last.box;
  const float growth = agreed_rate(box.width() / last.width() - 1, box.height() / last.height() - 1) / seconds;
  track.last_growth = growth;
  // The filter's speed lags behind an object that approaches, and the last step alone is noisy.
  const float fast = kFastSizesPerSecond * std::sqrt(box.area());
  if (centre_distance(box, last) < fast * seconds || track.filter.speed() < fast / 2) return;
  track.filter.set_growth(agreed_rate(growth, before.value_or(growth)));
  if (track.filter.growth() != 0) track.filter.move_to(box);
}

// Even a low-confidence object gets a track, though no id yet, so that it is predicted on the frames between
// inferences.
void Tracker::start_tracks(bool is_first_frame) {
  const Position velocity = picture_velocity();
  for (int column = 0; column < std::ssize(observations_); ++column) {
    Observation& seen = observations_[column];
    if (seen.track != kUnmatched) continue;
    seen.track = static_cast<int>(tracks_.size());
    tracks_.push_back({.filter = KalmanFilter(boxes_[column]),
                       .serial = ++last_serial_,
                       .match = column,
                       .depth = seen.depth,
                       .began = {boxes_[column], clock_.now()}});
    if (velocity != Position()) {
      tracks_.back().unpanned = {tracks_.back().filter, boxes_[column]};
      tracks_.back().filter.shift({}, velocity);
    }
    // What is already there at the start has had no chance to earn its id.
    if (is_first_frame && seen.confidence >= kHighConfidence) tracks_.back().evidence = kEvidenceForId;
  }
}

// A new child moves with its parent.
void Tracker::link_parents() {
  for (int depth = 1; depth < generations_; ++depth) {
    for (const Observation& seen : observations_) {
      if (seen.depth != depth) continue;
      Track& track = tracks_[seen.track];
      const Track& parent = tracks_[observations_[seen.parent].track];
      track.parent = {parent.serial, boxes_[seen.parent]};
      if (track.hits > 0) continue;
      track.filter = KalmanFilter(seen.object->box);
      track.filter.shift({}, parent.filter.velocity());
    }
  }
}

void Tracker::observe(Track& track, FrameTime time) {
  const Observation& seen = observations_[track.match];
  std::optional<std::uint64_t>& id = track.id;
  if (!id && duplicates_a_track(track.match)) {
    track.early.clear();  // The other track has been counted for them.
  } else if (!id) {
    track.evidence += seen.confidence;
    // A jump is no evidence until it is confirmed.
    if (track.jumped && seen.confidence >= kEvidenceForId) track.early.clear();
    if ((track.jumped ? seen.confidence : track.evidence) >= kEvidenceForId) id = ++last_id_;
  }
  if (!track.path) track.path = id;
  track.first_seen = track.first_seen.value_or(time.stamp);
  TrackInfo& info = seen.object->track.emplace(TrackInfo{id, *track.first_seen, time.stamp});
  if (track.path != id) info.path = track.path;
  keep_answers(track.latest.attributes, seen.object->attributes);
  track.latest = *seen.object;
  track.unseen_seconds = 0;
  track.predicted_seconds = 0;
  track.observed_at = clock_.now();
  track.last = truncated_box(track.match);
  ++track.hits;
  track.misses = 0;
  track.interrupted = false;
  if (!id || !track.early.empty()) leave_trail(track, info, time.seconds);
}

void Tracker::leave_trail(Track& track, TrackInfo& info, double now) {
  const Detection& object = track.latest;
  if (!track.confirmed()) {
    if (track.early.size() == kMaxEarlyObservations) track.early.erase(track.early.begin());
    track.early.push_back({now, {0, object.label, object.class_id, object.confidence, object.box}});
    return;
  }
  for (tracking::EarlyObservation& each : std::exchange(track.early, {})) {
    each.point.seconds_ago = now - each.seconds;
    info.trail.push_back(std::move(each.point));
  }
}

// A low-confidence box on top of a tracked one, such as a truck on a car, would have its object counted twice.
// `wanted_` must select the detections of confirmed tracks.
bool Tracker::duplicates_a_track(int observation) {
  const Observation& seen = observations_[observation];
  if (seen.repeats) return true;
  if (seen.confidence >= kHighConfidence) return false;
  return std::ranges::any_of(index_.overlapping(boxes_[observation], wanted_), [&](int other) {
    const auto [own, its] = comparable_boxes(*seen.object, *observations_[other].object);
    return observations_[other].depth == seen.depth && own.iou(its) >= kSameBoxIou;
  });
}

// An object that the camera has turned away from has not left. The camera may turn back.
bool Tracker::has_left(const Track& track) const {
  const auto is_outside = [&](const Box& box) {
    return whole_box(frame_).intersection_area(box) < kLeastInPicture * std::min(box.area(), track.last.box.area());
  };
  return track.misses > kMaxMissesOutside && !track.dormant && is_outside(track.filter.box()) &&
         (!track.unpanned || is_outside(track.unpanned->filter.box()));
}

void Tracker::prune() {
  std::erase_if(tracks_, [&](const Track& track) {
    if (!track.confirmed()) return track.misses > kMaxMissesWithoutId;
    if (!has_left(track)) return false;
    if (track.has_looks()) departed_ = {track.latest.label, track.appearance.lasting};
    return true;
  });
  const std::ptrdiff_t lost = std::ranges::count_if(tracks_, [](const Track& track) { return track.misses > 0; });
  if (lost <= kMaxLostTracks) return;
  const auto end = tracks_.end() - (lost - kMaxLostTracks);
  std::ranges::nth_element(tracks_, end, {}, &Track::misses);
  tracks_.erase(end, tracks_.end());
}

}  // namespace gsttorch
