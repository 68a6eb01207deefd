// Decides which detection continues which track.
#include <algorithm>
#include <cmath>
#include <functional>
#include <unordered_map>

#include "engine/analytics/tracking/aligned_boxes.hpp"
#include "engine/analytics/tracking/tracker.hpp"

namespace gsttorch {
namespace {

// The least similarity of a match by overlap, in each round.
constexpr float kMinHighConfidence = 0.15F;
constexpr float kMinLowConfidence = 0.26F;
constexpr float kMinTentative = 0.2F;
constexpr float kMinInPlace = 0.6F;
constexpr float kMinForPart = 0.7F;

// The most margin around compared boxes, in box sizes. A wide one would let a lost track take another object.
constexpr float kWidestMargin = 0.6F;
constexpr float kWidestMarginWhenLost = 0.37F;
// How much a track's score falls for each second that it has gone unseen.
constexpr float kAgePenalty = 0.5F;
// Models alternate between classes, such as car and truck.
constexpr float kClassChangeFactor = 0.7F;

// With more seconds than this between frames, a box that overlaps a prediction is often another object's.
constexpr float kLongStep = 0.35F;
// After more misses, a match by distance or by a part is more often wrong than right.
constexpr int kMaxMissesForDistance = 2;
constexpr int kMaxMissesForPart = 1;
// An object that should have moved less than this, in box sizes, stands still.
constexpr float kStill = 0.1F;

// The spread is how far from its prediction an object is likely to be, in box sizes.
constexpr float kNarrowestSpread = 0.1F;
constexpr float kSpreadPerSecond = 0.31F;
constexpr float kSpreadPerSizeTravelled = 0.19F;
constexpr float kSpreadWhenNew = 0.3F;
constexpr float kSpreadPerSecondWhenNew = 0.6F;
constexpr float kWidestSpread = 1.2F;
// A track that has an id is counted before its jump is confirmed, so it may not jump as far.
constexpr float kJumpSpread = 4.0F;
constexpr float kJumpSpreadWithId = 1.5F;
constexpr float kFarthestInSpreads = 3.0F;
// Among more free detections than this, a jump could land anywhere.
constexpr std::ptrdiff_t kMaxJumpTargets = 64;

// The parts of the cost of a match by distance, which is much like a negative log likelihood.
constexpr float kDistanceCost = 2.5F;
constexpr float kHeightCost = 25.0F;
constexpr float kWidthCost = 3.0F;
constexpr float kMissCost = 0.3F;
constexpr float kLowConfidenceCost = 1.5F;
constexpr float kNoIdCost = 0.5F;
constexpr float kClassChangeCost = 2.0F;
constexpr float kMaxCost = 6.0F;

// Evidence is the log of how much likelier it is that two looks are of one object than of two. A match's gain goes by
// this power of those odds, up to a limit.
constexpr float kLookWeight = 0.35F;
constexpr float kMostEvidenceInGain = 4.0F;
// With less evidence, there is no match.
constexpr float kLeastEvidence = -1.4F;
// That does not hold for the only detection near a track, if it overlaps the prediction this much.
constexpr float kSafeIou = 0.5F;
// With more evidence, a match comes before the others and needs less overlap.
constexpr float kSureEvidence = 1.0F;
constexpr float kSureEvidenceWhenLost = 3.0F;
constexpr float kMinWhenSure = 0.1F;
constexpr float kMarginWhenSure = 0.1F;

// This bounds the time that a flood of boxes can take.
constexpr std::ptrdiff_t kMaxCandidatesPerTrack = 8;

// From 0 to 1. Heights tell near from far where objects overlap, and change less than widths do.
float similarity(const BoxPair& pair, float margin) {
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

// Keeps the best of the candidates from `first` on.
void keep_best(std::vector<AssignmentEdge>& candidates, std::ptrdiff_t first) {
  if (std::ssize(candidates) - first <= kMaxCandidatesPerTrack) return;
  const auto end = candidates.begin() + first + kMaxCandidatesPerTrack;
  std::ranges::nth_element(candidates.begin() + first, end, candidates.end(), std::greater(), &AssignmentEdge::gain);
  candidates.erase(end, candidates.end());
}

// Drops those of the candidates from `first` on that `is_unfit`.
template <class Unfit>
void drop_candidates(std::vector<AssignmentEdge>& candidates, std::ptrdiff_t first, const Unfit& is_unfit) {
  candidates.erase(std::remove_if(candidates.begin() + first, candidates.end(), is_unfit), candidates.end());
}

}  // namespace

// One round of matching, among the tracks and detections of one generation that are still free.
template <class TrackFilter, class ObservationFilter, class Propose>
void Tracker::match(MatchKind match_kind, const TrackFilter& takes_part, const ObservationFilter& is_eligible,
                    const Propose& propose) {
  candidates_.clear();
  if (!want([&](const Observation& seen) {
        return seen.track == kUnmatched && seen.depth == depth_ && is_eligible(seen);
      }))
    return;
  for (int row = 0; row < std::ssize(tracks_); ++row) {
    const Track& track = tracks_[row];
    if (track.match != kUnmatched || track.dormant || track.depth != depth_ || !takes_part(track)) continue;
    // It may have walked into view, but it need not be any of those that are free.
    if (track.overlooked && match_kind != MatchKind::overlap) continue;
    const std::ptrdiff_t first = std::ssize(candidates_);
    propose(row, track);
    keep_to_parent(track, match_kind, first);
    keep_best(candidates_, first);
    weigh_by_looks(track, first);
  }
  if (candidates_.empty()) return;
  const std::vector<int> columns =
      solve_assignment(candidates_, static_cast<int>(tracks_.size()), static_cast<int>(boxes_.size()));
  for (int row = 0; row < std::ssize(tracks_); ++row) {
    if (columns[row] == kUnmatched) continue;
    tracks_[row].match = columns[row];
    tracks_[row].match_kind = match_kind;
    observations_[columns[row]].track = row;
  }
}

// The next car's plate may appear where the last one was. Only a child that is followed without a break may change its
// parent, as when two parents overlap.
void Tracker::keep_to_parent(const Track& track, MatchKind match_kind, std::ptrdiff_t first) {
  if (!track.parent || (match_kind == MatchKind::overlap && track.unseen_seconds <= step_)) return;
  drop_candidates(candidates_, first, [&, serial = track.parent->serial](const AssignmentEdge& edge) {
    const int parent = observations_[observations_[edge.column].parent].track;
    return parent == kUnmatched || tracks_[parent].serial != serial;
  });
}

// A detection must not lose to another merely because it has no look.
bool Tracker::has_looks_of_all(const Track& track, std::ptrdiff_t first) const {
  return std::ranges::all_of(std::span(candidates_).subspan(first), [&](const AssignmentEdge& edge) {
    return track.appearance.lasting.is_comparable(looks_[edge.column]);
  });
}

void Tracker::weigh_by_looks(const Track& track, std::ptrdiff_t first) {
  if (!has_looks_) return;
  const float most = has_looks_of_all(track, first) ? kMostEvidenceInGain : 0;
  // An object that is alone, and just where it should be, has only changed its looks.
  const bool is_safe = track.misses == 0 && std::ssize(candidates_) - first == 1 &&
                       observations_[candidates_.back().column].view == 1 &&
                       track.filter.box().iou(boxes_[candidates_.back().column]) >= kSafeIou;
  for (AssignmentEdge& edge : std::span(candidates_).subspan(first)) {
    const float evidence = likeness(track, edge.column);
    edge.gain *= evidence < kLeastEvidence && !is_safe ? 0 : std::exp(kLookWeight * std::min(evidence, most));
  }
  drop_candidates(candidates_, first, [](const AssignmentEdge& edge) { return edge.gain <= 0; });
}

// The rounds go from the best evidence to the weakest.
void Tracker::associate() {
  const auto any = [](const Observation&) { return true; };
  const auto is_confident = [](const Observation& seen) { return seen.confidence >= kHighConfidence; };
  const auto by_overlap = [&](float min_similarity) {
    return [this, min_similarity](int row, const Track& track) {
      const float widest = track.misses > 0 ? kWidestMarginWhenLost : kWidestMargin;
      propose_by_overlap(row, track.filter.box(), std::min(track.filter.uncertainty(), widest), min_similarity);
    };
  };
  const auto in_place = [&](float min_similarity) {
    return [this, min_similarity](int row, const Track& track) {
      propose_by_overlap(row, track.last.box, kWidestMarginWhenLost, min_similarity);
    };
  };
  // A stalled stream may go on from where it stopped, whatever its timestamps say.
  const auto may_be_in_place = [&](const Track& track) {
    return track.interrupted || (track.hits > 1 && sizes_travelled(track) < kStill);
  };
  const auto is_recent = [&](const Track& track) {
    return track.misses <= kMaxMissesForDistance && track.unseen_seconds <= kMaxPredictionSeconds && !track.jumped;
  };
  const auto by_distance = [&](int row, const Track& track) { propose_by_distance(row, spread_of(track)); };
  const auto has_unreliable_prediction = [](const Track& track) { return track.interrupted || track.jumped; };
  // What looked like a pan may have been the motion of other objects.
  const auto has_panned = [](const Track& track) { return track.unpanned.has_value(); };
  const auto unpanned = [&](int row, const Track& track) {
    const float margin = std::min(track.filter.uncertainty(), kWidestMarginWhenLost);
    if (track.unpanned) propose_by_overlap(row, track.unpanned->filter.box(), margin, kMinLowConfidence);
  };

  if (depth_ > 0) match_children();
  if (has_looks_) match_by_looks();
  if (step_ > kLongStep) {
    match(MatchKind::overlap, std::mem_fn(&Track::interrupted), any, by_overlap(kMinInPlace));
    match(MatchKind::in_place, may_be_in_place, any, in_place(kMinInPlace));
    match(MatchKind::distance, is_recent, any, by_distance);
  }
  match(MatchKind::overlap, std::mem_fn(&Track::confirmed), is_confident, by_overlap(kMinHighConfidence));
  match(MatchKind::overlap, std::mem_fn(&Track::confirmed), std::not_fn(is_confident), by_overlap(kMinLowConfidence));
  match(MatchKind::overlap, std::not_fn(&Track::confirmed), any, by_overlap(kMinTentative));
  match(MatchKind::unpanned, has_panned, any, unpanned);
  match(MatchKind::in_place, has_unreliable_prediction, any, in_place(kMinLowConfidence));
  if (step_ <= kLongStep) match(MatchKind::distance, is_recent, any, by_distance);
  match_parts();
  match_jumps();
}

// A plate may move many times its own size in a frame, but it keeps its place on its car.
void Tracker::match_children() {
  std::unordered_map<std::uint64_t, int> parents;
  for (const Track& track : tracks_) {
    if (track.depth == depth_ - 1 && track.match != kUnmatched) parents.emplace(track.serial, track.match);
  }
  const auto any = [](const auto&) { return true; };
  match(MatchKind::distance, any, any, [&](int row, const Track& track) {
    const auto parent = track.parent ? parents.find(track.parent->serial) : parents.end();
    if (!track.parent || parent == parents.end()) return;
    const Box expected = Homography::between(track.parent->box, boxes_[parent->second])(track.latest.box);
    propose_by_overlap(row, expected, kWidestMargin, kMinLowConfidence);
  });
}

// A half-hidden object has a low confidence, and would lose its track to the one in front.
void Tracker::match_by_looks() {
  const auto any = [](const Observation&) { return true; };
  match(MatchKind::overlap, std::mem_fn(&Track::confirmed), any, [&](int row, const Track& track) {
    const std::ptrdiff_t first = std::ssize(candidates_);
    const float margin = std::min(track.filter.uncertainty() + kMarginWhenSure, kWidestMargin);
    propose_by_overlap(row, track.filter.box(), margin, kMinWhenSure);
    keep_best(candidates_, first);
    for (AssignmentEdge& edge : std::span(candidates_).subspan(first))
      edge.gain *= observations_[edge.column].confidence;
    const bool can_compare = has_looks_of_all(track, first);
    const float least = track.misses > 0 ? kSureEvidenceWhenLost : kSureEvidence;
    drop_candidates(candidates_, first,
                    [&](const AssignmentEdge& edge) { return !can_compare || likeness(track, edge.column) <= least; });
  });
}

// In a crowd, a box that lies in another is as likely someone else.
void Tracker::match_parts() {
  want([&](const Observation& seen) { return seen.track != kUnmatched && seen.depth == depth_; });
  for (int column = 0; column < std::ssize(observations_); ++column) {
    Observation& seen = observations_[column];
    seen.alone = seen.track == kUnmatched && index_.overlapping(boxes_[column], wanted_).empty();
  }
  const auto was_just_seen = [](const Track& track) { return track.misses <= kMaxMissesForPart; };
  match(MatchKind::part, was_just_seen, std::mem_fn(&Observation::alone),
        [&](int row, const Track&) { propose_by_part(row); });
}

// A track that has no speed yet tries a detection that is far off. If the next one is as far on, the object is fast.
void Tracker::match_jumps() {
  const auto is_free = [&](const Observation& seen) { return seen.track == kUnmatched && seen.depth == depth_; };
  if (std::ranges::count_if(observations_, is_free) > kMaxJumpTargets) return;
  const auto may_jump = [](const Track& track) {
    return (track.hits == 1 || track.jumped) && track.misses == 0 && !track.interrupted;
  };
  const auto any = [](const Observation&) { return true; };
  match(MatchKind::jump, may_jump, any, [&](int row, const Track& track) {
    propose_by_distance(row, track.confirmed() ? kJumpSpreadWithId : kJumpSpread);
  });
}

float Tracker::sizes_travelled(const Track& track) const {
  return track.filter.speed() * track.unseen_seconds / std::sqrt(track.filter.box().area());
}

float Tracker::spread_of(const Track& track) const {
  const float seconds = track.unseen_seconds;
  return std::min(kWidestSpread, track.hits == 1 ? kSpreadWhenNew + kSpreadPerSecondWhenNew * seconds
                                                 : kNarrowestSpread + kSpreadPerSecond * seconds +
                                                       kSpreadPerSizeTravelled * sizes_travelled(track));
}

// The track's expected box and a detection, whole and upright.
BoxPair Tracker::compared(const Track& track, const Box& expected, int column) const {
  const std::optional<RotatedBox>& seen = observations_[column].object->rotated;
  std::optional<RotatedBox> own = track.latest.rotated;
  if (!own || !seen) return upright(completed(expected, track.last, truncated_box(column)), transposed_);
  const Position way =
      centre_offset(track.last.cut.completed(track.latest.box, expected.width(), expected.height()), expected);
  own->centre = {own->centre.x + way.x, own->centre.y + way.y};
  return aligned(*own, *seen);
}

void Tracker::propose_by_overlap(int row, const Box& expected, float margin, float min_similarity) {
  const Track& track = tracks_[row];
  const float freshness = 1 / (1 + kAgePenalty * static_cast<float>(clock_.now().seconds - track.observed_at.seconds));
  // A box that is similar enough must reach this far in, unless a part of it is out of the picture.
  const bool at_edge = track.last.cut.any() || Truncation(expected, frame_).any();
  const float reach = 2 * margin - (at_edge ? 0 : min_similarity * (1 + 2 * margin));
  for (const int column : wanted_in(expected.grown(reach * expected.width(), reach * expected.height()))) {
    const BoxPair pair = compared(track, expected, column);
    float score = similarity(pair, margin);
    if (score > min_similarity && observations_[column].object->label != track.latest.label) {
      score *= pair.expected.iou(pair.seen) >= kSameBoxIou ? kClassChangeFactor : 0;
    }
    if (score > min_similarity) candidates_.push_back({row, column, (score - min_similarity) * freshness});
  }
}

// An object that goes behind a wall, or comes out, keeps either its width or its height, and one box holds the other.
void Tracker::propose_by_part(int row) {
  const Track& track = tracks_[row];
  const auto ratio = [](float a, float b) { return std::min(a, b) / std::max(a, b); };
  for (const int column : wanted_in(track.last.box)) {
    const auto [last, seen] =
        track.latest.rotated ? compared(track, track.last.box, column) : BoxPair{track.last.box, boxes_[column]};
    const float score = last.intersection_area(seen) / std::min(last.area(), seen.area()) *
                        std::max(ratio(last.width(), seen.width()), ratio(last.height(), seen.height()));
    if (score > kMinForPart && observations_[column].object->label == track.latest.label) {
      candidates_.push_back({row, column, score - kMinForPart});
    }
  }
}

void Tracker::propose_by_distance(int row, float spread) {
  const Track& track = tracks_[row];
  const Box expected = track.filter.box();
  const float side = track.last.cut.any() ? std::max(expected.width(), expected.height()) : std::sqrt(expected.area());
  const float reach = kFarthestInSpreads * spread * side;
  const float own_cost = std::log(spread) + (track.misses > 0 ? kMissCost : 0) + (track.confirmed() ? 0 : kNoIdCost);
  for (const int column : wanted_in(expected.grown(reach, reach))) {
    const Observation& seen = observations_[column];
    const BoxPair pair = compared(track, expected, column);
    const float off = centre_distance(pair.expected, pair.seen) / (spread * std::sqrt(pair.expected.area()));
    if (off > kFarthestInSpreads) continue;
    const float cost = own_cost + kDistanceCost * std::log1p(off * off / 2) + size_cost(pair) +
                       kLowConfidenceCost * (1 - seen.confidence) +
                       (seen.object->label != track.latest.label ? kClassChangeCost : 0);
    if (cost < kMaxCost) candidates_.push_back({row, column, kMaxCost - cost});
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
