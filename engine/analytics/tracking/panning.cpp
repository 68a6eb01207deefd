// Moves the tracks with the picture when the camera pans.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "engine/analytics/tracking/agreed_rate.hpp"
#include "engine/analytics/tracking/tracker.hpp"

namespace gsttorch {
namespace {

// These bound the time that a crowd can take.
constexpr std::ptrdiff_t kMaxLandmarks = 16;
constexpr std::ptrdiff_t kMaxLandmarkCandidates = 16;

// Motion blur may hide every object for this many seconds.
constexpr float kLongestBlur = 1.0F;
// The error of a detection's centre in box sizes, and how much of the filter's cautious uncertainty adds to it.
constexpr float kCentreError = 0.04F;
constexpr float kShareOfUncertainty = 0.6F;
constexpr float kNearInSpreads = 5.0F;
// No one object proves much, however empty the picture is.
constexpr float kMostOdds = 200.0F;

// A pan does not change the sizes of boxes.
constexpr float kLandmarkHeightCost = 40.0F;
constexpr float kLandmarkWidthCost = 5.0F;
constexpr float kMaxLandmarkCost = 3.5F;
constexpr float kLandmarkLookWeight = 0.5F;

// What the middle half of the values agree on.
float agreed_by_most(std::vector<float>& values) {
  std::ranges::sort(values);
  return agreed_rate(values[values.size() / 4], values[values.size() - 1 - values.size() / 4]);
}

}  // namespace

void Tracker::follow_pan() {
  const std::vector<const Track*> tracks = landmark_tracks();
  landmarks_.resize(tracks.size());
  want([](const Observation& seen) { return seen.depth == 0; });
  for (std::size_t i = 0; i < tracks.size(); ++i) describe_landmark(*tracks[i], false, landmarks_[i]);
  if (PanEstimator::is_displaced(landmarks_)) {
    for (std::size_t i = 0; i < tracks.size(); ++i) describe_landmark(*tracks[i], true, landmarks_[i]);
  }
  const std::optional<Pan> pan = pan_.estimate(landmarks_, step_, tracks.empty() ? 0 : tracks.front()->unseen_seconds);
  if (!pan) return;
  for (Track& track : tracks_) {
    if (!track.unpanned) track.unpanned = {track.filter, track.last.box};
    track.filter.shift(pan->shift, pan->acceleration);
    for (Box* box : {&track.last.box, &track.began.box, &track.trusted.box, &track.doubted.box})
      *box = box->shifted(pan->shift.x, pan->shift.y);
  }
}

// The tracks that were seen last, those with the best predictions first.
std::vector<const Tracker::Track*> Tracker::landmark_tracks() const {
  std::vector<const Track*> tracks;
  for (const Track& track : tracks_) {
    if (track.dormant || track.overlooked || track.depth > 0 || track.jumped || track.interrupted || track.hits < 2)
      continue;
    if (track.misses > 0 && track.unseen_seconds > kLongestBlur) continue;
    if (!tracks.empty() && track.unseen_seconds < tracks.front()->unseen_seconds) tracks.clear();
    if (tracks.empty() || track.unseen_seconds == tracks.front()->unseen_seconds) tracks.push_back(&track);
  }
  const auto end = tracks.begin() + std::min(std::ssize(tracks), kMaxLandmarks);
  std::ranges::partial_sort(tracks, end, std::greater(), [](const Track* track) {
    return usable_confidence(track->latest) / track->filter.uncertainty();
  });
  tracks.erase(end, tracks.end());
  return tracks;
}

void Tracker::describe_landmark(const Track& track, bool is_displaced, Landmark& landmark) {
  const Box expected = track.filter.box();
  const Box picture = whole_box(frame_);
  const float spread =
      std::sqrt(expected.area()) * std::hypot(kShareOfUncertainty * track.filter.uncertainty(), kCentreError);
  const float area_of_each = picture.area() / static_cast<float>(boxes_.size() + 1);
  landmark.spread = spread;
  landmark.odds = std::min(area_of_each / (2 * std::numbers::pi_v<float> * spread * spread), kMostOdds);
  landmark.room = {-expected.left, -expected.top, picture.right - expected.right, picture.bottom - expected.bottom};

  std::vector<Landmark::Candidate>& found = landmark.candidates;
  found.clear();
  // In a crowd, it reaches as far as there are a few times the candidates that can be kept.
  const float reach =
      std::max(kNearInSpreads * spread, is_displaced ? std::sqrt(kMaxLandmarkCandidates * area_of_each) : 0);
  for (const int column : index_.overlapping(expected.grown(reach, reach), wanted_)) {
    if (observations_[column].object->label != track.latest.label) continue;
    const BoxPair pair = completed(expected, track.last, truncated_box(column));
    const auto [from, to] = upright(pair, transposed_);
    const float heights = std::log(to.height() / from.height());
    const float widths = std::log(to.width() / from.width());
    const float cost = kLandmarkHeightCost * heights * heights + kLandmarkWidthCost * widths * widths;
    if (cost < kMaxLandmarkCost) found.push_back({centre_offset(pair.expected, pair.seen), std::exp(-cost), column});
  }
  const auto end = found.begin() + std::min(std::ssize(found), kMaxLandmarkCandidates);
  std::ranges::nth_element(found, end, {}, [](const Landmark::Candidate& each) {
    return (each.offset.x * each.offset.x + each.offset.y * each.offset.y) / each.affinity;
  });
  found.erase(end, found.end());
  if (!is_displaced) return;
  for (Landmark::Candidate& each : found)
    each.affinity *= std::exp(kLandmarkLookWeight * std::min(0.0F, likeness(track, each.detection)));
}

// While the camera moves, a new object is likelier to move with the picture than to stand still in it.
Position Tracker::picture_velocity() const {
  if (!pan_.is_moving()) return {};
  std::vector<float> across;
  std::vector<float> down;
  for (const Track& track : tracks_) {
    if (track.match == kUnmatched || track.hits < kHitsForVelocity) continue;
    across.push_back(track.filter.velocity().x);
    down.push_back(track.filter.velocity().y);
  }
  return across.size() < 2 ? Position() : Position{agreed_by_most(across), agreed_by_most(down)};
}

}  // namespace gsttorch
