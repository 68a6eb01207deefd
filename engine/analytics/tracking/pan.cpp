#include "engine/analytics/tracking/pan.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/analytics/tracking/agreed_rate.hpp"

namespace gsttorch {
namespace {

// How much likelier a shift must be than none, as a log, to show that a still camera has begun to move.
constexpr float kGainToStart = 8.0F;
// Likewise, to show that it still moves, and for a shift to be followed while it does.
constexpr float kGainToGoOn = 4.0F;
constexpr float kGainToFollow = 1.0F;
// A camera that has moved is likely to move again within this many seconds.
constexpr float kSecondsMoving = 10.0F;
// A landmark is found if it has this much support, and moves with a shift if that gives it this much more.
constexpr float kSupportIfFound = 1.5F;
constexpr float kGainIfMoved = 1.0F;
// With a smaller share of the landmarks near their predictions, far shifts are tried too.
constexpr float kShareInPlace = 0.7F;
// Only the first landmarks suggest shifts. All of them judge those.
constexpr std::size_t kMaxSuggesting = 6;
constexpr int kRefinements = 2;

// From 0 to 1. It has long tails, as Student's distribution has, since boxes jump when their objects are half hidden.
float fit_of(const Landmark& landmark, const Landmark::Candidate& candidate, Position shift) {
  const float across = (candidate.offset.x - shift.x) / landmark.spread;
  const float down = (candidate.offset.y - shift.y) / landmark.spread;
  const float near = 1 / (1 + (across * across + down * down) / 6);
  return candidate.affinity * near * near * near * near;
}

float support_of_all(std::span<const Landmark> landmarks, Position shift) {
  float sum = 0;
  for (const Landmark& landmark : landmarks) sum += landmark.support_for(shift);
  return sum;
}

// The mean offset of the detections that agree with the shift.
Position refined(std::span<const Landmark> landmarks, Position shift) {
  for (int round = 0; round < kRefinements; ++round) {
    Position sum;
    float weights = 0;
    for (const Landmark& landmark : landmarks) {
      if (landmark.candidates.empty()) continue;
      const auto fit = [&](const Landmark::Candidate& each) { return fit_of(landmark, each, shift); };
      const Landmark::Candidate& best = *std::ranges::max_element(landmark.candidates, {}, fit);
      const float odds = landmark.odds * fit(best);
      const float weight = odds / (1 + odds) * std::sqrt(std::sqrt(fit(best))) / (landmark.spread * landmark.spread);
      sum = {sum.x + weight * best.offset.x, sum.y + weight * best.offset.y};
      weights += weight;
    }
    if (weights > 0) shift = {sum.x / weights, sum.y / weights};
  }
  return shift;
}

// Small shifts are the common ones.
float cost_of(Position shift, float spread) {
  return std::log1p(std::hypot(shift.x, shift.y) / spread);
}

Position best_shift(std::span<const Landmark> landmarks) {
  Position best;
  if (PanEstimator::is_displaced(landmarks)) {
    float most = support_of_all(landmarks, best);
    for (const Landmark& landmark : landmarks.first(std::min(landmarks.size(), kMaxSuggesting))) {
      for (const Landmark::Candidate& each : landmark.candidates) {
        const float support = support_of_all(landmarks, each.offset) - cost_of(each.offset, landmarks.front().spread);
        if (support <= most) continue;
        most = support;
        best = each.offset;
      }
    }
  }
  return refined(landmarks, best);
}

// One object may jump by itself, and a few may do so together.
bool moves_most(std::span<const Landmark> landmarks, Position shift) {
  int in_view = 0;
  int moved = 0;
  for (const Landmark& landmark : landmarks) {
    const Box& room = landmark.room;
    const float support = landmark.support_for(shift);
    const bool has_moved = support > kSupportIfFound && support > landmark.support_for({}) + kGainIfMoved;
    const bool stays = shift.x > room.left && shift.x < room.right && shift.y > room.top && shift.y < room.bottom;
    in_view += has_moved || stays ? 1 : 0;
    moved += has_moved ? 1 : 0;
  }
  return moved >= 2 && 2 * moved > in_view;
}

}  // namespace

float Landmark::support_for(Position shift) const {
  float best = 0;
  for (const Candidate& candidate : candidates) best = std::max(best, fit_of(*this, candidate, shift));
  return std::log1p(odds * best);
}

bool PanEstimator::is_displaced(std::span<const Landmark> landmarks) {
  const auto is_in_place = [](const Landmark& each) { return each.support_for({}) > std::log1p(each.odds) / 2; };
  return static_cast<float>(std::ranges::count_if(landmarks, is_in_place)) <
         kShareInPlace * static_cast<float>(landmarks.size());
}

std::optional<Pan> PanEstimator::estimate(std::span<const Landmark> landmarks, float step, float seconds) {
  moving_for_ = std::max(0.0F, moving_for_ - step);
  const Position before = std::exchange(last_rate_, {});
  if (landmarks.empty() || seconds <= 0) return std::nullopt;
  const Position shift = best_shift(landmarks);
  const float gain =
      support_of_all(landmarks, shift) - support_of_all(landmarks, {}) - cost_of(shift, landmarks.front().spread);
  if (gain > (is_moving() ? kGainToGoOn : kGainToStart) && moves_most(landmarks, shift)) {
    moving_for_ = kSecondsMoving;
  } else if (!is_moving() || gain < kGainToFollow) {
    return std::nullopt;
  }
  // A jolt moves the picture once. Only a shift that comes twice in a row changes its velocity.
  const Position rate{shift.x / seconds, shift.y / seconds};
  const Position acceleration{agreed_rate(rate.x, before.x), agreed_rate(rate.y, before.y)};
  last_rate_ = {rate.x - acceleration.x, rate.y - acceleration.y};
  return Pan{shift, acceleration};
}

}  // namespace gsttorch
