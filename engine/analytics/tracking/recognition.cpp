// Uses looks to tell who a track is. A track that has gone over to someone else is parted from its id, and a new track
// gets the id of the lost one that it looks like. Together, those two undo a swap.
#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/analytics/tracking/aligned_boxes.hpp"
#include "engine/analytics/tracking/answers.hpp"
#include "engine/analytics/tracking/tracker.hpp"

namespace gsttorch {
namespace {

// Evidence is the log of how much likelier it is that two looks are of one object than of two.
constexpr float kDoubtToPart = 2.0F;
constexpr float kEvidenceToRecognise = 1.0F;
constexpr float kEvidenceToRename = 2.0F;
constexpr float kEvidenceForRepeat = 1.0F;
// A box may repeat another if they share this much of the smaller one.
constexpr float kRepeatShare = 0.45F;

// An object is half hidden as it comes out, so its track looks for its earlier self until it is this many seconds old.
constexpr float kSecondsToRecognise = 3.0F;
// Two tracks of one object may overlap in time by this many seconds.
constexpr float kLongestOverlap = 0.3F;

// How far a hidden object is likely to go, in box sizes, and how many times as far it may go.
constexpr float kLeastReach = 0.5F;
constexpr float kReachPerSecond = 0.6F;
constexpr float kMostReach = 4.0F;
constexpr float kFarthestInReaches = 3.0F;
constexpr float kReachCost = 0.6F;
constexpr float kHiddenHeightCost = 3.0F;

// These bound the time that a crowd can take.
constexpr std::ptrdiff_t kMaxSeekers = 32;
constexpr std::ptrdiff_t kMaxSought = 12;

}  // namespace

void Tracker::follow_looks() {
  if (!has_looks_) return;
  learn_scales();
  for (std::size_t row = 0, count = tracks_.size(); row < count; ++row) {
    if (tracks_[row].match == kUnmatched || looks_[tracks_[row].match].empty()) continue;
    remember_look(tracks_[row]);
    if (tracks_[row].appearance.doubt >= kDoubtToPart) part_from_id(row);
  }
  find_repeats();
  recognise();
}

// The id stays behind as a lost track, where it last looked like itself.
void Tracker::part_from_id(std::size_t row) {
  Track lost = tracks_[row];
  lost.match = kUnmatched;
  lost.serial = ++last_serial_;
  lost.path = ~lost.serial;  // The old path goes on with the boxes. No id is as large as this.
  lost.misses = 1;
  lost.dormant = true;
  lost.last.box = lost.trusted.box;
  lost.filter.move_to(lost.trusted.box);
  lost.predicted_seconds = 0;
  lost.observed_at = lost.trusted.when;
  lost.appearance.doubt = 0;

  Track& track = tracks_[row];
  track.id.reset();
  track.first_seen.reset();
  track.evidence = 0;
  track.latest.attributes.clear();
  track.began = track.doubted;
  Appearance& own = track.appearance;
  own = {.recent = own.recent,
         .recent_weight = own.recent_weight,
         .recent_at = own.recent_at,
         .lasting = own.recent,
         .weight = own.recent_weight};
  tracks_.push_back(std::move(lost));
}

// Detectors often give one person a second box, as for the upper body.
void Tracker::find_repeats() {
  want([&](const Observation& seen) { return tracks_[seen.track].confirmed(); });
  for (int column = 0; column < std::ssize(observations_); ++column) {
    Observation& seen = observations_[column];
    if (looks_[column].empty() || wanted_[column] != 0) continue;
    seen.repeats = std::ranges::any_of(index_.overlapping(boxes_[column], wanted_), [&](int index) {
      const Observation& other = observations_[index];
      const auto [own, its] = comparable_boxes(*seen.object, *other.object);
      return other.depth == seen.depth && other.object->label == seen.object->label &&
             own.intersection_area(its) > kRepeatShare * std::min(own.area(), its.area()) &&
             likeness(tracks_[other.track], column) > kEvidenceForRepeat;
    });
  }
}

void Tracker::recognise() {
  std::vector<int> seekers;
  std::vector<int> lost;
  for (int row = 0; row < std::ssize(tracks_); ++row) {
    const Track& track = tracks_[row];
    if (!track.has_looks()) continue;
    if (track.match == kUnmatched) {
      if (track.confirmed()) lost.push_back(row);
    } else if (!observations_[track.match].repeats &&
               clock_.now().seconds - track.began.when.seconds < kSecondsToRecognise) {
      seekers.push_back(row);
    }
  }
  if (std::ssize(seekers) > kMaxSeekers) {
    std::ranges::nth_element(seekers, seekers.begin() + kMaxSeekers, {},
                             [&](int row) { return tracks_[row].sought_in; });
    seekers.resize(kMaxSeekers);
    std::ranges::sort(seekers);
  }
  candidates_.clear();
  for (const int row : seekers) propose_earlier_selves(row, lost);
  if (candidates_.empty()) return;
  const auto count = static_cast<int>(tracks_.size());
  const std::vector<int> found = solve_assignment(candidates_, count, count);
  for (const int row : seekers) {
    if (found[row] != kUnmatched) take_over(tracks_[row], tracks_[found[row]]);
  }
  std::erase_if(tracks_, [](const Track& track) { return track.dormant && !track.confirmed(); });
}

void Tracker::propose_earlier_selves(int row, std::span<const int> lost) {
  Track& track = tracks_[row];
  track.sought_in = clock_.now().frames;
  const std::string& label = observations_[track.match].object->label;
  std::vector<std::pair<float, int>> near;
  for (const int other : lost) {
    if (track.confirmed() && tracks_[other].id > track.id) continue;
    const std::optional<float> cost = cost_of_way(tracks_[other], track);
    if (cost && tracks_[other].latest.label == label) near.emplace_back(*cost, other);
  }
  const auto end = near.begin() + std::min(std::ssize(near), kMaxSought);
  std::ranges::nth_element(near, end);
  near.erase(end, near.end());
  const float least = track.confirmed() ? kEvidenceToRename : kEvidenceToRecognise;
  for (const auto& [cost, other] : near) {
    const float gain =
        scales_.evidence(tracks_[other].appearance.lasting, track.appearance.recent, label) - cost - least;
    if (gain > 0) candidates_.push_back({row, other, gain});
  }
}

// How unlikely it is that the lost track's object has become this new track, by where and when that began. It may have
// stopped, or gone on.
std::optional<float> Tracker::cost_of_way(const Track& lost, const Track& track) const {
  const auto seconds = static_cast<float>(track.began.when.seconds - lost.observed_at.seconds);
  if (seconds < -kLongestOverlap || lost.depth != track.depth) return std::nullopt;
  const Box& from = lost.last.box;
  const Box& to = track.began.box;
  const Box& now = boxes_[track.match];
  const float size = std::sqrt(std::max({from.area(), to.area(), now.area()}));
  const float reach = std::min(kLeastReach + kReachPerSecond * std::max(seconds, 0.0F), kMostReach);
  const Box then = lost.filter.box();
  const float further = std::min(seconds, kMaxPredictionSeconds) - lost.predicted_seconds;
  const Box ahead = then.shifted(further * lost.filter.velocity().x, further * lost.filter.velocity().y);
  const float off = std::min(centre_distance(from, to), centre_distance(ahead, to)) / (size * reach);
  if (off > kFarthestInReaches) return std::nullopt;
  const float heights = std::log(transposed_ ? now.width() / then.width() : now.height() / then.height());
  return kReachCost * off * off + kHiddenHeightCost * heights * heights / std::max(1.0F, reach);
}

// `earlier` is left without an id.
void Tracker::take_over(Track& track, Track& earlier) {
  track.id = std::exchange(earlier.id, std::nullopt);
  if (!track.path) track.path = earlier.path;
  earlier.dormant = true;
  track.first_seen = earlier.first_seen;
  track.began = earlier.began;
  keep_answers(earlier.latest.attributes, track.latest.attributes);
  Appearance& own = track.appearance;
  const Appearance& before = earlier.appearance;
  own.lasting.blend(before.lasting, before.weight / (own.weight + before.weight));
  own.weight = std::max(own.weight, before.weight);
  own.is_typical = own.is_typical || before.is_typical;
}

}  // namespace gsttorch
