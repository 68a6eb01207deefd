// Learns what each track looks like, and how far looks can be trusted.
#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/analytics/tracking/aligned_boxes.hpp"
#include "engine/analytics/tracking/tracker.hpp"

namespace gsttorch {
namespace {

// How far back a track's looks go, in seconds.
constexpr float kRecentSeconds = 0.35F;
constexpr float kLastingSeconds = 2.5F;
// A frame counts for at least this many seconds, and a covered box for this share of a clear one.
constexpr float kShortestView = 0.02F;
constexpr float kWorstView = 0.05F;
// A track takes up another model's looks once its own have been missing this many seconds.
constexpr double kSecondsToChangeModel = 1;
constexpr float kWeightForTypical = 0.2F;

// The scale is learnt from looks that are this many seconds apart, in boxes that others leave this clear.
constexpr float kShortestLag = 0.3F;
constexpr float kLongestLag = 0.9F;
constexpr float kClearView = 0.9F;
// These bound the time that a crowd can take.
constexpr std::size_t kMaxSamplesInFrame = 16;
constexpr std::size_t kMaxNeighbours = 8;

// Looks may overrule a track's motion only if their model is this good and the track has this weight of them,
constexpr float kSeparationForDoubt = 2.2F;
constexpr float kWeightForDoubt = 0.3F;
// and only within this many seconds of a meeting or a miss. Alone, an object may change its looks but not its self.
constexpr float kSecondsAtRisk = 1.5F;
// Frames that are closer together than this many seconds repeat each other's evidence.
constexpr float kSecondsOfOneLook = 0.12F;

}  // namespace

void Tracker::read_looks() {
  looks_.resize(observations_.size());
  for (std::size_t i = 0; i < looks_.size(); ++i) looks_[i].read(*observations_[i].object);
  has_looks_ = !std::ranges::all_of(looks_, &Look::empty);
  if (!has_looks_) return;
  wanted_.resize(looks_.size());
  std::ranges::transform(looks_, wanted_.begin(), [](const Look& look) { return !look.empty(); });
  for (int column = 0; column < std::ssize(observations_); ++column) {
    Observation& seen = observations_[column];
    if (looks_[column].empty()) continue;
    for (const int other : index_.overlapping(boxes_[column], wanted_)) {
      if (other == column || observations_[other].depth != seen.depth) continue;
      const auto [own, its] = comparable_boxes(*seen.object, *observations_[other].object);
      seen.view = std::min(seen.view, 1 - own.intersection_area(its) / own.area());
    }
  }
}

float Tracker::likeness(const Track& track, int column) const {
  return has_looks_ ? scales_.evidence(track.appearance.lasting, looks_[column], track.latest.label) : 0;
}

void Tracker::learn_scales() {
  std::vector<const Track*> followed;
  for (const Track& track : tracks_) {
    if (track.confirmed() && track.match != kUnmatched && !looks_[track.match].empty()) followed.push_back(&track);
  }
  for (std::size_t sample = 0; sample < std::min(kMaxSamplesInFrame, followed.size()); ++sample) {
    const std::size_t place = ++samples_ % followed.size();
    const Track& track = *followed[place];
    if (observations_[track.match].view < kClearView) continue;
    const Look& look = looks_[track.match];
    LookScale& scale = scales_.of(look, track.latest.label);
    if (track.appearance.earlier_age + track.unseen_seconds >= kShortestLag)
      scale.add_same(track.appearance.earlier, look);
    if (const Look* other = stranger_to(followed, place)) scale.add_different(*other, look);
  }
}

// The nearest, since a model that only sees the background would tell far objects apart. Where objects come one at a
// time, as at a gate, it is the last that has left.
const Look* Tracker::stranger_to(std::span<const Track* const> followed, std::size_t place) const {
  const Track& track = *followed[place];
  const Box& box = boxes_[track.match];
  const Track* nearest = nullptr;
  for (std::size_t step = 1; step < std::min(followed.size(), kMaxNeighbours + 1); ++step) {
    const Track* other = followed[(place + step) % followed.size()];
    const Box& its = boxes_[other->match];
    if (other->latest.label != track.latest.label || its.intersection_area(box) > 0) continue;
    if (nearest == nullptr || centre_distance(its, box) < centre_distance(boxes_[nearest->match], box)) nearest = other;
  }
  if (nearest != nullptr) return &nearest->appearance.lasting;
  return departed_.label == track.latest.label ? &departed_.look : nullptr;
}

void Tracker::remember_look(Track& track) {
  const Observation& seen = observations_[track.match];
  const Look& look = looks_[track.match];
  const ObservationClock::Reading now = clock_.now();
  Appearance& own = track.appearance;
  if (!own.lasting.is_comparable(look)) {
    if (!own.lasting.empty() && now.seconds - track.trusted.when.seconds < kSecondsToChangeModel) return;
    own = {.earlier = look};
  }
  const float seconds = std::clamp(step_, kShortestView, kRecentSeconds);
  const float weight = seconds * seen.confidence * std::max(kWorstView, seen.view * seen.view);
  const auto since = static_cast<float>(now.seconds - std::exchange(own.recent_at, now.seconds));
  own.recent_weight = own.recent_weight * std::exp(-std::max(since, seconds) / kRecentSeconds) + weight;
  own.recent.blend(look, weight / own.recent_weight);

  const bool was_watched = now.frames - track.trusted.when.frames <= 1 && track.match_kind == MatchKind::overlap;
  if (seen.view < 1 || !was_watched) track.at_risk_until = now.seconds + kSecondsAtRisk;
  LookScale& scale = scales_.of(look, seen.object->label);
  const bool may_doubt = track.confirmed() && own.weight >= kWeightForDoubt &&
                         scale.separation() >= kSeparationForDoubt &&
                         (own.doubt > 0 || now.seconds < track.at_risk_until);
  const float evidence = may_doubt ? scale.evidence(own.lasting, look) : 0;
  if (own.doubt == 0) track.doubted = {boxes_[track.match], now};
  own.doubt = may_doubt ? std::max(0.0F, own.doubt - evidence * std::min(1.0F, weight / kSecondsOfOneLook)) : 0;
  if (own.doubt == 0) track.trusted = {boxes_[track.match], now};
  if (evidence >= 0) {
    own.weight = std::min(own.weight + weight, kLastingSeconds);
    own.lasting.blend(look, weight / own.weight);
  }

  if (!own.is_typical && track.confirmed() && own.weight > kWeightForTypical) {
    own.is_typical = true;
    scale.add_typical(own.lasting);
  }
  own.earlier_age += track.unseen_seconds;
  if (own.earlier_age > kLongestLag) {
    own.earlier = own.lasting;
    own.earlier_age = 0;
  }
}

}  // namespace gsttorch
