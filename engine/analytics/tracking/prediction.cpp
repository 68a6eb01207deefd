// Where the objects are in a frame that no model saw.
#include <algorithm>
#include <functional>
#include <unordered_map>
#include <utility>

#include "engine/analytics/tracking/tracker.hpp"
#include "engine/core/object_geometry.hpp"

namespace gsttorch {
namespace {

// The objects must be of one frame.
void renumber(std::vector<Detection>& objects, int first_id) {
  std::unordered_map<int, int> new_ids;
  const bool has_children = std::ranges::any_of(objects, [](const Detection& each) { return each.parent.has_value(); });
  for (Detection& object : objects) {
    if (has_children) new_ids.emplace(object.id, first_id);
    object.id = first_id++;
  }
  for (Detection& object : objects) {
    const auto parent = object.parent ? new_ids.find(*object.parent) : new_ids.end();
    object.parent = parent != new_ids.end() ? std::optional(parent->second) : std::nullopt;
  }
}

}  // namespace

std::optional<std::vector<Detection>> Tracker::predict(FrameTime time, Size frame, int first_id) {
  if (!inferred_at_ || time.seconds - *inferred_at_ > max_age_) return std::nullopt;
  const auto elapsed = static_cast<float>(time.seconds - *inferred_at_);
  follow_size(frame);
  std::vector<Detection> expected;
  for (const Track& track : tracks_) {
    if (track.misses > 0) continue;
    const Box box = track.filter.box_after(elapsed);
    // A rotated box is not stretched, since that would turn it.
    const Position way = centre_offset(track.whole_latest_box(), box);
    Detection object = moved(track.latest, track.latest.rotated ? Homography::scaling(1, 1, way.x, way.y)
                                                                : Homography::between(track.whole_latest_box(), box));
    object.box = overlap_of(object.rotated ? object.box : box, whole_box(frame));
    if (object.box.width() <= 0 || object.box.height() <= 0) continue;
    if (object.track) object.track->predicted = true;
    expected.push_back(std::move(object));
  }
  std::ranges::stable_sort(expected, std::greater(), usable_confidence);
  renumber(expected, first_id);
  return expected;
}

}  // namespace gsttorch
