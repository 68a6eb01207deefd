#include "engine/analytics/tracking/tracker.hpp"

#include <functional>

namespace gsttorch {
namespace {

// A lost track has left the picture once its box shows less than this share of what it did.
constexpr float kLeastInPicture = 0.5F;
constexpr int kMostMissesOutside = 1;

// A track gets its id once its confidences add up to this.
constexpr float kEvidenceForId = 0.99F;
constexpr int kMostMissesWithoutId = 1;

// These bound the memory that a flood of boxes can take.
constexpr std::ptrdiff_t kMostLostTracks = 2000;
constexpr std::size_t kMostEarlySightings = 16;

// A track that has been seen fewer times than this knows little of its speed.
constexpr int kSightingsForSpeed = 3;
// An object that is this many box sizes from its prediction has changed its speed. The others say by how much of that.
constexpr float kSurprise = 0.24F;
constexpr float kSwerve = 0.65F;
constexpr float kSwerveWhenNew = 2.0F;

}  // namespace

void Tracker::update(FrameTime time, Size frame, std::span<Detection> objects) {
  const bool is_first = !inferred_at_;
  follow_size(frame);
  advance_to(time.seconds);
  take_in(objects);
  associate();

  want([&](const Sighting& seen) { return seen.track != kUnpaired && tracks_[seen.track].confirmed(); });
  for (Track& track : tracks_) {
    if (track.match == kUnpaired) {
      ++track.misses;
    } else {
      correct(track);
      observe(track, time);
    }
  }
  start_tracks(time, is_first);
  prune();
}

void Tracker::pass(FrameTime time) {
  age(time.seconds);
}

std::optional<std::vector<Detection>> Tracker::predict(FrameTime time, Size frame) {
  if (!inferred_at_ || time.seconds - *inferred_at_ > max_age_) return std::nullopt;
  const auto elapsed = static_cast<float>(time.seconds - *inferred_at_);
  follow_size(frame);
  std::vector<Detection> expected;
  for (const Track& track : tracks_) {
    if (track.misses > 0) continue;
    const Box box = overlap_of(track.motion.box_after(elapsed), whole_box(frame));
    if (box.width() <= 0 || box.height() <= 0) continue;
    Detection& object = expected.emplace_back(track.latest);
    object.box = box;
    if (object.track) object.track->predicted = true;
  }
  std::ranges::stable_sort(expected, std::greater(), usable_confidence);
  return expected;
}

void Tracker::reset() {
  tracks_.clear();
  inferred_at_.reset();
  watch_ = {};
}

void Tracker::follow_size(Size frame) {
  if (frame == frame_) return;
  for (Track& track : tracks_) {
    const float across = static_cast<float>(frame.width) / static_cast<float>(frame_.width);
    const float down = static_cast<float>(frame.height) / static_cast<float>(frame_.height);
    track.motion.scale(across, down);
    Box& box = track.last.box;
    box = {box.left * across, box.top * down, box.right * across, box.bottom * down};
    track.early.clear();
  }
  frame_ = frame;
}

void Tracker::age(double seconds) {
  watch_.look(seconds);
  std::erase_if(tracks_, [&](const Track& track) { return watch_.missed_for(max_age_, track.watched_at); });
  if (!watch_.after_outage()) return;
  for (Track& track : tracks_) track.interrupted = true;
}

void Tracker::advance_to(double seconds) {
  age(seconds);
  step_ = static_cast<float>(std::max(seconds - inferred_at_.value_or(seconds), watch_.step()));
  const float elapsed = watch_.after_outage() && step_ > kLongestGuess ? static_cast<float>(watch_.step()) : step_;
  for (Track& track : tracks_) {
    track.motion.advance(elapsed);
    track.unseen_seconds += step_;
    track.match = kUnpaired;
  }
  inferred_at_ = seconds;
}

void Tracker::take_in(std::span<Detection> objects) {
  sightings_.clear();
  boxes_.clear();
  for (Detection& object : objects) {
    sightings_.push_back({&object, usable_confidence(object), Truncation(boxes_.emplace_back(object.box), frame_)});
  }
  index_.rebuild(boxes_, frame_);
}

void Tracker::correct(Track& track) {
  if (track.leapt && track.link != Link::overlap) {
    // The leap was not borne out, so the track begins where it landed.
    if (track.early.size() > 1) track.early.erase(track.early.begin(), track.early.end() - 1);
    track.motion = Motion(track.last.box);
    track.motion.advance(track.unseen_seconds);
  } else if (track.link == Link::in_place) {
    track.motion.move_to(track.last.box);
  }
  const auto [expected, seen] = completed(track.motion.box(), track.last, outline(track.match));
  if (track.last.cut.any()) track.motion.move_to(expected);
  const bool is_new = track.sightings < kSightingsForSpeed;
  if (const float seconds = track.unseen_seconds; seconds > 0 && (is_new || track.link == Link::distance)) {
    const float off = centre_distance(expected, seen) / std::sqrt(expected.area());
    if (off > kSurprise) track.motion.allow_for_swerve(off * (is_new ? kSwerveWhenNew : kSwerve), seconds);
  }
  track.motion.correct(seen);
  if (track.link == Link::part) track.motion.move_to(seen);
  track.leapt = track.link == Link::leap;
}

// Even an unsure object gets a track, though no id yet, so that it is predicted on the frames between inferences.
void Tracker::start_tracks(FrameTime time, bool is_first_frame) {
  for (int column = 0; column < std::ssize(sightings_); ++column) {
    Sighting& seen = sightings_[column];
    if (seen.track != kUnpaired) continue;
    seen.track = static_cast<int>(tracks_.size());
    tracks_.push_back({.motion = Motion(boxes_[column]), .first_seen = time.stamp, .match = column});
    // What is already there at the start has had no chance to earn its id.
    if (is_first_frame && seen.confidence >= kSure) tracks_.back().evidence = kEvidenceForId;
    observe(tracks_.back(), time);
  }
}

void Tracker::observe(Track& track, FrameTime time) {
  const Sighting& seen = sightings_[track.match];
  std::optional<std::uint64_t>& id = track.id;
  if (!id && repeats_a_track(track.match)) {
    track.early.clear();  // The other track has been counted for them.
  } else if (!id) {
    track.evidence += seen.confidence;
    // A leap is no evidence until it is borne out.
    if (track.leapt && seen.confidence >= kEvidenceForId) track.early.clear();
    if ((track.leapt ? seen.confidence : track.evidence) >= kEvidenceForId) id = ++last_id_;
  }
  TrackInfo& info = seen.object->track.emplace(TrackInfo{id, track.first_seen, time.stamp});
  track.latest = *seen.object;
  track.unseen_seconds = 0;
  track.watched_at = watch_.now();
  track.last = outline(track.match);
  ++track.sightings;
  track.misses = 0;
  track.interrupted = false;
  if (!id || !track.early.empty()) leave_trail(track, info, time.seconds);
}

void Tracker::leave_trail(Track& track, TrackInfo& info, double now) {
  const Detection& object = track.latest;
  if (!track.confirmed()) {
    if (track.early.size() == kMostEarlySightings) track.early.erase(track.early.begin());
    track.early.push_back({now, {0, object.label, object.class_id, object.confidence, object.box}});
    return;
  }
  for (EarlySighting& each : std::exchange(track.early, {})) {
    each.point.seconds_ago = now - each.seconds;
    info.trail.push_back(std::move(each.point));
  }
}

// An unsure box on top of a tracked one, such as a truck on a car, would have its object counted twice.
// The tracked ones must be those that are wanted.
bool Tracker::repeats_a_track(int sighting) {
  if (sightings_[sighting].confidence >= kSure) return false;
  const Box& box = boxes_[sighting];
  return std::ranges::any_of(index_.overlapping(box, wanted_),
                             [&](int other) { return boxes_[other].iou(box) >= kSameBoxIou; });
}

void Tracker::prune() {
  std::erase_if(tracks_, [&](const Track& track) {
    if (track.misses == 0) return false;
    if (!track.confirmed()) return track.misses > kMostMissesWithoutId;
    const Box box = track.motion.box();
    return track.misses > kMostMissesOutside &&
           whole_box(frame_).intersection_area(box) < kLeastInPicture * std::min(box.area(), track.last.box.area());
  });
  const std::ptrdiff_t lost = std::ranges::count_if(tracks_, [](const Track& track) { return track.misses > 0; });
  if (lost <= kMostLostTracks) return;
  const auto end = tracks_.end() - (lost - kMostLostTracks);
  std::ranges::nth_element(tracks_, end, {}, &Track::misses);
  tracks_.erase(end, tracks_.end());
}

}  // namespace gsttorch
