// Tells the tracks that no model looked for from those that a model missed. Tiles and crops take turns under overload,
// and each detector has its own inference-interval.
#include <algorithm>
#include <unordered_map>

#include "engine/analytics/tracking/tracker.hpp"

namespace gsttorch {
namespace {

// An area may never get its turn, so a track waits no more seconds than this for a look.
constexpr float kLongestWait = 30;

bool has_centre_in(const Box& box, const Box& area) {
  const float x = (box.left + box.right) / 2;
  const float y = (box.top + box.bottom) / 2;
  return x >= area.left && x <= area.right && y >= area.top && y <= area.bottom;
}

// Tiles overlap, so those that hold an object may never all be inferred in one frame. Its track waits for one of them.
bool is_left_out(tracking::Track& track, const CoverageEntry& entry, Size frame) {
  if (entry.kind != CoverageEntry::Kind::inferred) return true;
  const Box expected = overlap_of(track.filter.box(), whole_box(frame));
  const auto tile = std::ranges::find_if(entry.skipped_areas, [&](const Box& area) {
    return has_centre_in(expected, area) && (!track.awaited_tile || area == *track.awaited_tile);
  });
  track.awaited_tile = tile == entry.skipped_areas.end() ? std::nullopt : std::optional(*tile);
  return track.awaited_tile.has_value();
}

}  // namespace

// For one generation, after the earlier ones have been matched.
void Tracker::find_overlooked(std::span<const CoverageEntry> coverage) {
  const auto skips = [](const CoverageEntry& entry) {
    return entry.is_own_detector() && (entry.kind != CoverageEntry::Kind::inferred || !entry.skipped_areas.empty());
  };
  if (std::ranges::none_of(coverage, skips)) return;
  std::unordered_map<std::uint64_t, const Track*> parents;
  for (const Track& track : tracks_) {
    if (track.depth == depth_ - 1) parents.emplace(track.serial, &track);
  }
  for (Track& track : tracks_) {
    if (track.depth != depth_ || track.dormant || track.unseen_seconds > kLongestWait) continue;
    const auto entry = std::ranges::find_if(coverage, [&](const CoverageEntry& each) {
      return skips(each) && each.vocabulary && each.vocabulary == track.latest.vocabulary;
    });
    const bool is_skipped = entry != coverage.end();
    if (!track.parent) {
      track.overlooked = is_skipped && is_left_out(track, *entry, frame_);
    } else if (const auto parent = parents.find(track.parent->serial); parent != parents.end()) {
      overlook_child(track, track.parent->box, *parent->second, is_skipped);
    }
  }
}

// An overlooked child keeps its place on its parent, whose box was `before` when the child was last seen.
void Tracker::overlook_child(Track& child, const Box& before, const Track& parent, bool has_skipped_crops) const {
  const bool is_seen = parent.match != kUnmatched;
  child.overlooked =
      is_seen ? has_skipped_crops && observations_[parent.match].object->crop_skipped : parent.overlooked;
  if (!child.overlooked) return;
  const Box now = is_seen ? boxes_[parent.match] : parent.filter.box();
  child.filter.move_to(Homography::between(before, now)(child.latest.box));
}

std::vector<std::uint64_t> Tracker::overlooked_paths() const {
  std::vector<std::uint64_t> paths;
  for (const Track& track : tracks_) {
    if (track.overlooked && track.path) paths.push_back(*track.path);
  }
  return paths;
}

}  // namespace gsttorch
