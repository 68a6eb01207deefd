// Decides which detection goes on with which track.
#include <functional>

#include "engine/analytics/tracking/tracker.hpp"

namespace gsttorch {
namespace {

// The least likeness of a match by overlap, in each round.
constexpr float kLeastWhenSure = 0.15F;
constexpr float kLeastWhenUnsure = 0.26F;
constexpr float kLeastWhenNew = 0.2F;
constexpr float kLeastInPlace = 0.6F;
constexpr float kLeastForPart = 0.7F;

// The most margin around compared boxes, in box sizes. A wide one would let a lost track take a stranger.
constexpr float kWidestMargin = 0.6F;
constexpr float kWidestMarginWhenLost = 0.37F;
// How much less a track's claim weighs for each second that it has gone unseen.
constexpr float kAgePenalty = 0.5F;
// Models waver between classes, such as car and truck.
constexpr float kClassChangeFactor = 0.7F;

// With more seconds than this between frames, a box that overlaps a prediction is often another object's.
constexpr float kLongStep = 0.35F;
// After more misses, a match by distance or by a part is more often a stranger than not.
constexpr int kMostMissesForDistance = 2;
constexpr int kMostMissesForPart = 1;
// An object that should have moved less than this, in box sizes, stands still.
constexpr float kStill = 0.1F;

// The spread is how far from its prediction an object is likely to be, in box sizes.
constexpr float kNarrowestSpread = 0.1F;
constexpr float kSpreadPerSecond = 0.31F;
constexpr float kSpreadPerSizeTravelled = 0.19F;
constexpr float kSpreadWhenNew = 0.3F;
constexpr float kSpreadPerSecondWhenNew = 0.6F;
constexpr float kWidestSpread = 1.2F;
// A track that has an id is counted before its leap is borne out, so it may not leap as far.
constexpr float kLeapSpread = 4.0F;
constexpr float kLeapSpreadWithId = 1.5F;
constexpr float kFarthestInSpreads = 3.0F;
// Among more free detections than this, a leap could land anywhere.
constexpr std::ptrdiff_t kMostLeapTargets = 64;

// The parts of the cost of a match by distance, which is much like a negative log likelihood.
constexpr float kDistanceCost = 2.5F;
constexpr float kHeightCost = 25.0F;
constexpr float kWidthCost = 3.0F;
constexpr float kMissCost = 0.3F;
constexpr float kUnsureCost = 1.5F;
constexpr float kNoIdCost = 0.5F;
constexpr float kClassChangeCost = 2.0F;
constexpr float kMostCost = 6.0F;

// This bounds the time that a flood of boxes can take.
constexpr std::ptrdiff_t kMostOffersPerTrack = 8;

// From 0 to 1. Heights tell near from far where objects overlap, and change less than widths do.
float likeness(const BoxPair& pair, float margin) {
  const auto& [expected, seen] = pair;
  const float across = margin * expected.width();
  const float down = margin * expected.height();
  const float heights = std::min(expected.height(), seen.height()) / std::max(expected.height(), seen.height());
  return expected.grown(across, down).iou(seen.grown(across, down)) * heights * heights;
}

float size_cost(const BoxPair& pair) {
  const float heights = std::log(pair.seen.height() / pair.expected.height());
  const float widths = std::log(pair.seen.width() / pair.expected.width());
  return kHeightCost * heights * heights + kWidthCost * widths * widths;
}

// Keeps the best of the offers from `first` on.
void keep_best(std::vector<Pairing>& offers, std::ptrdiff_t first) {
  if (std::ssize(offers) - first <= kMostOffersPerTrack) return;
  const auto end = offers.begin() + first + kMostOffersPerTrack;
  std::ranges::nth_element(offers.begin() + first, end, offers.end(), std::greater(), &Pairing::gain);
  offers.erase(end, offers.end());
}

}  // namespace

// One round of matching, among the tracks and sightings that are still free.
template <class TrackFilter, class SightingFilter, class Offer>
void Tracker::match(Link link, const TrackFilter& takes_part, const SightingFilter& is_offered, const Offer& offer) {
  offers_.clear();
  if (!want([&](const Sighting& seen) { return seen.track == kUnpaired && is_offered(seen); })) return;
  for (int row = 0; row < std::ssize(tracks_); ++row) {
    const Track& track = tracks_[row];
    if (track.match != kUnpaired || !takes_part(track)) continue;
    const std::ptrdiff_t first = std::ssize(offers_);
    offer(row, track);
    keep_best(offers_, first);
  }
  if (offers_.empty()) return;
  const std::vector<int> columns =
      best_pairs(offers_, static_cast<int>(tracks_.size()), static_cast<int>(boxes_.size()));
  for (int row = 0; row < std::ssize(tracks_); ++row) {
    if (columns[row] == kUnpaired) continue;
    tracks_[row].match = columns[row];
    tracks_[row].link = link;
    sightings_[columns[row]].track = row;
  }
}

// The rounds go from the best evidence to the weakest.
void Tracker::associate() {
  const auto any = [](const Sighting&) { return true; };
  const auto is_sure = [](const Sighting& seen) { return seen.confidence >= kSure; };
  const auto by_overlap = [&](float least_likeness) {
    return [this, least_likeness](int row, const Track& track) {
      const float widest = track.misses > 0 ? kWidestMarginWhenLost : kWidestMargin;
      offer_by_overlap(row, track.motion.box(), std::min(track.motion.uncertainty(), widest), least_likeness);
    };
  };
  const auto in_place = [&](float least_likeness) {
    return [this, least_likeness](int row, const Track& track) {
      offer_by_overlap(row, track.last.box, kWidestMarginWhenLost, least_likeness);
    };
  };
  // A stalled stream may go on from where it stopped, whatever its timestamps say.
  const auto may_be_in_place = [&](const Track& track) {
    return track.interrupted || (track.sightings > 1 && sizes_travelled(track) < kStill);
  };
  const auto is_recent = [&](const Track& track) {
    return track.misses <= kMostMissesForDistance && track.unseen_seconds <= kLongestGuess && !track.leapt;
  };
  const auto by_distance = [&](int row, const Track& track) { offer_by_distance(row, spread_of(track)); };
  const auto was_misled = [](const Track& track) { return track.interrupted || track.leapt; };

  if (step_ > kLongStep) {
    match(Link::overlap, std::mem_fn(&Track::interrupted), any, by_overlap(kLeastInPlace));
    match(Link::in_place, may_be_in_place, any, in_place(kLeastInPlace));
    match(Link::distance, is_recent, any, by_distance);
  }
  match(Link::overlap, std::mem_fn(&Track::confirmed), is_sure, by_overlap(kLeastWhenSure));
  match(Link::overlap, std::mem_fn(&Track::confirmed), std::not_fn(is_sure), by_overlap(kLeastWhenUnsure));
  match(Link::overlap, std::not_fn(&Track::confirmed), any, by_overlap(kLeastWhenNew));
  match(Link::in_place, was_misled, any, in_place(kLeastWhenUnsure));
  if (step_ <= kLongStep) match(Link::distance, is_recent, any, by_distance);
  match_parts();
  match_leaps();
}

// In a crowd, a box that lies in another is as likely someone else.
void Tracker::match_parts() {
  want([](const Sighting& seen) { return seen.track != kUnpaired; });
  for (int column = 0; column < std::ssize(sightings_); ++column) {
    Sighting& seen = sightings_[column];
    seen.alone = seen.track == kUnpaired && index_.overlapping(boxes_[column], wanted_).empty();
  }
  const auto was_just_seen = [](const Track& track) { return track.misses <= kMostMissesForPart; };
  match(Link::part, was_just_seen, std::mem_fn(&Sighting::alone), [&](int row, const Track&) { offer_by_part(row); });
}

// A track that has no speed yet tries a detection that is far off. If the next one is as far on, the object is fast.
void Tracker::match_leaps() {
  if (std::ranges::count(sightings_, kUnpaired, &Sighting::track) > kMostLeapTargets) return;
  const auto may_leap = [](const Track& track) {
    return (track.sightings == 1 || track.leapt) && track.misses == 0 && !track.interrupted;
  };
  const auto any = [](const Sighting&) { return true; };
  match(Link::leap, may_leap, any, [&](int row, const Track& track) {
    offer_by_distance(row, track.confirmed() ? kLeapSpreadWithId : kLeapSpread);
  });
}

float Tracker::sizes_travelled(const Track& track) const {
  return track.motion.speed() * track.unseen_seconds / std::sqrt(track.motion.box().area());
}

float Tracker::spread_of(const Track& track) const {
  const float seconds = track.unseen_seconds;
  return std::min(kWidestSpread, track.sightings == 1 ? kSpreadWhenNew + kSpreadPerSecondWhenNew * seconds
                                                      : kNarrowestSpread + kSpreadPerSecond * seconds +
                                                            kSpreadPerSizeTravelled * sizes_travelled(track));
}

void Tracker::offer_by_overlap(int row, const Box& expected, float margin, float least_likeness) {
  const Track& track = tracks_[row];
  const float freshness = 1 / (1 + kAgePenalty * static_cast<float>(watch_.now().seconds - track.watched_at.seconds));
  // A box that is alike enough must reach this far in, unless a part of it is out of the picture.
  const bool at_edge = track.last.cut.any() || Truncation(expected, frame_).any();
  const float reach = 2 * margin - (at_edge ? 0 : least_likeness * (1 + 2 * margin));
  for (const int column : wanted_in(expected.grown(reach * expected.width(), reach * expected.height()))) {
    const BoxPair pair = completed(expected, track.last, outline(column));
    float alike = likeness(pair, margin);
    if (alike > least_likeness && sightings_[column].object->label != track.latest.label) {
      alike *= pair.expected.iou(pair.seen) >= kSameBoxIou ? kClassChangeFactor : 0;
    }
    if (alike > least_likeness) offers_.push_back({row, column, (alike - least_likeness) * freshness});
  }
}

// An object that goes behind a wall, or comes out, keeps either its width or its height, and one box holds the other.
void Tracker::offer_by_part(int row) {
  const Track& track = tracks_[row];
  const Box& last = track.last.box;
  const auto ratio = [](float a, float b) { return std::min(a, b) / std::max(a, b); };
  for (const int column : wanted_in(last)) {
    const Box& seen = boxes_[column];
    const float alike = last.intersection_area(seen) / std::min(last.area(), seen.area()) *
                        std::max(ratio(last.width(), seen.width()), ratio(last.height(), seen.height()));
    if (alike > kLeastForPart && sightings_[column].object->label == track.latest.label) {
      offers_.push_back({row, column, alike - kLeastForPart});
    }
  }
}

void Tracker::offer_by_distance(int row, float spread) {
  const Track& track = tracks_[row];
  const Box expected = track.motion.box();
  const float side = track.last.cut.any() ? std::max(expected.width(), expected.height()) : std::sqrt(expected.area());
  const float reach = kFarthestInSpreads * spread * side;
  const float own_cost = std::log(spread) + (track.misses > 0 ? kMissCost : 0) + (track.confirmed() ? 0 : kNoIdCost);
  for (const int column : wanted_in(expected.grown(reach, reach))) {
    const Sighting& seen = sightings_[column];
    const BoxPair pair = completed(expected, track.last, outline(column));
    const float off = centre_distance(pair.expected, pair.seen) / (spread * std::sqrt(pair.expected.area()));
    if (off > kFarthestInSpreads) continue;
    const float cost = own_cost + kDistanceCost * std::log1p(off * off / 2) + size_cost(pair) +
                       kUnsureCost * (1 - seen.confidence) +
                       (seen.object->label != track.latest.label ? kClassChangeCost : 0);
    if (cost < kMostCost) offers_.push_back({row, column, kMostCost - cost});
  }
}

// An area beyond the picture finds the boxes at that edge.
std::span<const int> Tracker::wanted_in(Box area) {
  const auto width = static_cast<float>(frame_.width);
  const auto height = static_cast<float>(frame_.height);
  area = {std::min(area.left, (1 - Truncation::kEdge) * width), std::min(area.top, (1 - Truncation::kEdge) * height),
          std::max(area.right, Truncation::kEdge * width), std::max(area.bottom, Truncation::kEdge * height)};
  return index_.overlapping(area, wanted_);
}

}  // namespace gsttorch
