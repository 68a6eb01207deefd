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
bool waits_for_a_tile(tracking::Track& track, const CoverageEntry& entry, const Box& expected) {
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
    const auto parent = track.parent ? parents.find(track.parent->serial) : parents.end();
    if (!track.parent) {
      track.overlooked = entry != coverage.end() &&
                         (entry->kind != CoverageEntry::Kind::inferred ||
                          waits_for_a_tile(track, *entry, overlap_of(track.filter.box(), whole_box(frame_))));
    } else if (parent != parents.end()) {
      const Track& owner = *parent->second;
      const bool is_seen = owner.match != kUnmatched;
      track.overlooked =
          is_seen ? entry != coverage.end() && observations_[owner.match].object->crop_skipped : owner.overlooked;
      if (!track.overlooked) continue;
      // It keeps its place on its parent.
      const Box box = is_seen ? boxes_[owner.match] : owner.filter.box();
      track.filter.move_to(Homography::between(track.parent->box, box)(track.latest.box));
    }
  }
}

std::vector<std::uint64_t> Tracker::overlooked_paths() const {
  std::vector<std::uint64_t> paths;
  for (const Track& track : tracks_) {
    if (track.overlooked && track.path) paths.push_back(*track.path);
  }
  return paths;
}

}  // namespace gsttorch
