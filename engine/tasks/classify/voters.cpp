#include "engine/tasks/classify/voters.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace gsttorch {
namespace {

constexpr int kEarlyLooks = 3;
constexpr float kGrowthForALook = 1.2F;
// Frames that follow one another show the same blur and the same obstacle, so even early looks keep this share of the
// interval apart.
constexpr double kLeastShareOfInterval = 0.1;
constexpr double kTimestampRounding = 1e-4;
constexpr std::size_t kMostAbsentTracks = 4096;

}  // namespace

void Voters::begin_frame(double seconds, const Rules& rules, std::size_t objects) {
  rules_ = rules;
  const double before = std::exchange(now_, seconds);
  const bool is_flooded = tracks_.size() > 2 * objects + kMostAbsentTracks;
  if (!is_flooded && now_ - swept_at_ < 1) return;
  swept_at_ = now_;
  // Absence counts up to the frame before, so that no track is lost in a long step between two frames.
  const double oldest = is_flooded ? before : before - rules.max_age_seconds;
  std::erase_if(tracks_, [&](const auto& entry) { return entry.second.seen_at < oldest; });
}

std::shared_ptr<TrackVotes> Voters::votes_of(std::uint64_t track) {
  Track& known = tracks_[track];
  known.seen_at = now_;
  return known.votes;
}

bool Voters::is_due(const Detection& object) const {
  const std::optional<std::uint64_t> id = object.track_id();
  const auto found = id ? tracks_.find(*id) : tracks_.end();
  if (found == tracks_.end()) return true;
  const Track& track = found->second;
  if (track.early_looks == 0 || track.votes->missed_look) return true;
  const double waited = now_ - track.looked_at + kTimestampRounding;
  // A predicted box may be off, so it is worth waiting for a detected one.
  if (object.is_predicted()) return waited >= 2 * rules_.interval_seconds;
  const bool is_eager = track.early_looks < kEarlyLooks || object.box.area() >= kGrowthForALook * track.largest_area;
  return waited >= rules_.interval_seconds * (is_eager ? kLeastShareOfInterval : 1);
}

void Voters::note_look(const Detection& object) {
  const std::optional<std::uint64_t> id = object.track_id();
  if (!id) return;
  Track& track = tracks_[*id];
  track.looked_at = now_;
  track.largest_area = std::max(track.largest_area, object.box.area());
  if (!track.votes->missed_look.exchange(false)) track.early_looks = std::min(track.early_looks + 1, kEarlyLooks);
}

}  // namespace gsttorch
