// Where the objects are that no model looked for.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "engine/analytics/tracking/tracker.hpp"
#include "engine/core/object_geometry.hpp"

namespace gsttorch {
namespace {

Detection predicted_object(const tracking::Track& track, float elapsed, Size frame) {
  const Box box = track.filter.box_after(elapsed);
  // A rotated box is not stretched, since that would turn it.
  const Position way = centre_offset(track.whole_latest_box(), box);
  Detection object = moved(track.latest, track.latest.rotated ? Homography::scaling(1, 1, way.x, way.y)
                                                              : Homography::between(track.whole_latest_box(), box));
  object.box = overlap_of(object.rotated ? object.box : box, whole_box(frame));
  if (object.track) object.track->predicted = true;
  return object;
}

}  // namespace

std::optional<std::vector<Detection>> Tracker::predict(FrameTime time, Size frame, int first_id) {
  if (!inferred_at_ || time.seconds - *inferred_at_ > max_age_) return std::nullopt;
  const auto elapsed = static_cast<float>(time.seconds - *inferred_at_);
  follow_size(frame);
  return predict_objects(elapsed, first_id, false);
}

std::vector<Detection> Tracker::predict_overlooked(int first_id) const {
  if (std::ranges::none_of(tracks_, &Track::overlooked)) return {};
  return predict_objects(0, first_id, true);
}

std::vector<Detection> Tracker::predict_objects(float elapsed, int first_id, bool only_overlooked) const {
  std::vector<std::pair<const Track*, Detection>> expected;
  std::unordered_map<std::uint64_t, int> object_ids;  // By their tracks' serials.
  const bool has_children = std::ranges::any_of(tracks_, [](const Track& track) { return track.parent.has_value(); });
  for (const Track& track : tracks_) {
    if (track.misses > 0 || track.dormant || (track.overlooked && track.unseen_seconds + elapsed > max_age_)) continue;
    if (only_overlooked && !track.overlooked) {
      if (has_children) object_ids.emplace(track.serial, track.latest.id);
    } else if (Detection object = predicted_object(track, elapsed, frame_);
               object.box.width() > 0 && object.box.height() > 0) {
      expected.emplace_back(&track, std::move(object));
    }
  }
  std::ranges::stable_sort(
      expected, {}, [](const auto& each) { return std::pair(each.first->depth, -usable_confidence(each.second)); });
  for (auto& [track, object] : expected) {
    object.id = first_id++;
    if (has_children) object_ids.emplace(track->serial, object.id);
  }
  std::vector<Detection> objects;
  objects.reserve(expected.size());
  for (auto& [track, object] : expected) {
    const auto parent = track->parent ? object_ids.find(track->parent->serial) : object_ids.end();
    object.parent = parent != object_ids.end() ? std::optional(parent->second) : std::nullopt;
    objects.push_back(std::move(object));
  }
  return objects;
}

}  // namespace gsttorch
