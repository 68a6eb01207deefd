#include "engine/inference/crops.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

namespace gsttorch {
namespace {

// How many objects go from the front of the order to its back after a frame. Overload may cut a job at any place, and
// steps of the golden ratio reach every object soon wherever that is. Without a common factor, each also gets to lead.
std::size_t rotation_step(std::size_t count) {
  auto step = static_cast<std::size_t>(std::lround(static_cast<double>(count) / std::numbers::phi));
  while (std::gcd(step, count) != 1) ++step;
  return std::min(step, count);
}

}  // namespace

// The track that has waited longest comes first. Other objects cannot be told apart from frame to frame, so a window
// moves over them, from the largest to the smallest. The two kinds share the cap in proportion to their numbers.
void CropPlanner::order(std::vector<Candidate>& candidates, std::span<const Detection> objects) const {
  const auto is_tracked = [&](const Candidate& each) { return objects[each.object].track_id().has_value(); };
  std::ranges::sort(candidates, {}, [&](const Candidate& each) {
    const Rect& area = each.view.area;
    return std::tuple(!is_tracked(each), each.last_turn, -area.width * area.height, area.x, area.y, each.object);
  });
  const auto border = std::ranges::partition_point(candidates, is_tracked);
  const std::span<Candidate> tracked(candidates.begin(), border);
  const std::span<Candidate> untracked(border, candidates.end());
  if (untracked.empty()) return;
  std::ranges::rotate(untracked, untracked.begin() + static_cast<std::ptrdiff_t>(untracked_turns_ % untracked.size()));
  for (const std::span<Candidate> kind : {tracked, untracked}) {
    for (std::size_t i = 0; i < kind.size(); ++i)
      kind[i].place = static_cast<double>(i) / static_cast<double>(kind.size());
  }
  std::ranges::sort(candidates, {}, [&](const Candidate& each) {
    return std::pair(each.place, is_tracked(each) == (frames_ % 2 == 0));
  });
}

CropPlan CropPlanner::plan(std::span<const Detection> objects, const View& picture, const Rules& rules,
                           const Filter& is_due) {
  std::unordered_map<std::uint64_t, std::uint64_t> turns;
  std::vector<Candidate> candidates;
  for (std::size_t i = 0; i < objects.size(); ++i) {
    const Detection& object = objects[i];
    if (!rules.within.includes(object)) continue;
    std::uint64_t last_turn = 0;
    if (const std::optional<std::uint64_t> track = object.track_id()) {
      if (const auto known = last_turns_.find(*track); known != last_turns_.end()) last_turn = known->second;
      turns.emplace(*track, last_turn);
    }
    if (is_due && !is_due(object)) continue;
    if (const std::optional<View> view = crop_view(object, picture, rules.style))
      candidates.push_back({i, *view, last_turn});
  }
  if (!turns.empty()) last_turns_ = std::move(turns);
  if (candidates.empty()) return {};
  ++frames_;
  order(candidates, objects);

  const std::size_t taken =
      rules.max_crops == kNoCropLimit ? candidates.size() : std::min<std::size_t>(candidates.size(), rules.max_crops);
  CropPlan plan;
  plan.views.reserve(taken);
  plan.parents.reserve(taken);
  for (const Candidate& each : candidates) {
    if (plan.views.size() < taken) {
      plan.views.push_back(each.view);
      plan.parents.push_back(each.object);
    } else {
      plan.skipped.push_back(each.object);
    }
  }
  note_turns(plan, objects);
  return plan;
}

// The order changes even if all fit, so that overload does not always drop the same objects.
void CropPlanner::note_turns(const CropPlan& plan, std::span<const Detection> objects) {
  std::vector<std::uint64_t> tracks;
  for (const std::size_t parent : plan.parents) {
    if (const std::optional<std::uint64_t> track = objects[parent].track_id()) tracks.push_back(*track);
  }
  std::ranges::rotate(tracks, tracks.begin() + static_cast<std::ptrdiff_t>(rotation_step(tracks.size())));
  for (const std::uint64_t track : tracks) last_turns_[track] = ++tracked_turns_;
  const std::size_t untracked = plan.parents.size() - tracks.size();
  untracked_turns_ += plan.skipped.empty() ? rotation_step(untracked) : untracked;
}

}  // namespace gsttorch
