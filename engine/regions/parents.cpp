#include "engine/regions/parents.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <set>
#include <utility>

#include "engine/regions/footprint.hpp"

namespace gsttorch {
namespace {

constexpr float kHoldingSlack = 0.15F;  // A face may stick out of its own person's box by so much.
constexpr float kOutsideCost = 4;       // For a child that lies wholly outside its parent's box.
constexpr float kSizeCost = 0.25F;      // For each doubling of the parent's area.
constexpr float kSiblingCost = 1;
constexpr float kOffMaskCost = 1.5F;
constexpr float kNoKeypointCost = 1;

struct Kinship {
  float cost = 0;
  int view = 0;
};

float kinship_cost(const Detection& child, const Detection& parent, float held, bool is_transposed) {
  const Box& inner = child.box;
  const Box& outer = parent.box;
  const float x = (inner.left + inner.right) / 2;
  const float y = (inner.top + inner.bottom) / 2;
  const float across = is_transposed ? (y - outer.top) / outer.height() : (x - outer.left) / outer.width();
  const auto is_on_child = [&](const Keypoint& point) {
    const auto [px, py] = point.position;
    return point.confidence >= 0.5F && px >= inner.left && px <= inner.right && py >= inner.top && py <= inner.bottom;
  };
  const bool is_off_mask = parent.mask && parent.mask->at(x, y) <= 0;
  const bool has_no_point = !parent.keypoints.empty() && std::ranges::none_of(parent.keypoints, is_on_child);
  return kOutsideCost * (1 - held) + std::abs(2 * across - 1) + kSizeCost * std::log2(outer.area()) +
         (is_off_mask ? kOffMaskCost : 0) + (has_no_point ? kNoKeypointCost : 0);
}

// The cheapest comes first.
std::vector<Kinship> candidates_for(const MergedObject& child, std::span<const Detection* const> parents,
                                    bool is_transposed) {
  const Footprint own{child.object.box, child.object.rotated};
  const auto held_by = [&](int view) { return own.share_in({parents[view]->box, parents[view]->rotated}); };
  const float most = held_by(std::ranges::max(child.views, {}, held_by));
  std::vector<Kinship> candidates;
  for (const int view : child.views) {
    if (const float held = held_by(view); held >= most - kHoldingSlack)
      candidates.push_back({kinship_cost(child.object, *parents[view], held, is_transposed), view});
  }
  // Ties must not depend on the order of the crops, which changes from frame to frame.
  std::ranges::sort(candidates, {}, [&](const Kinship& each) { return std::pair(each.cost, parents[each.view]->id); });
  return candidates;
}

}  // namespace

void choose_parents(std::span<MergedObject> children, std::span<const Detection* const> parents,
                    const Orientation& orientation) {
  std::vector<std::pair<Detection*, std::vector<Kinship>>> choices;
  choices.reserve(children.size());
  for (MergedObject& child : children)
    choices.emplace_back(&child.object, candidates_for(child, parents, orientation.transpose));
  // The clearest cases are settled first, since they tell which parents are taken.
  std::ranges::stable_sort(choices, {}, [](const auto& choice) {
    const std::vector<Kinship>& candidates = choice.second;
    return candidates.size() > 1 ? candidates[0].cost - candidates[1].cost : -INFINITY;
  });
  std::set<std::pair<int, std::optional<int>>> taken;
  for (const auto& choice : choices) {
    Detection& child = *choice.first;
    const Kinship best = std::ranges::min(choice.second, {}, [&](const Kinship& each) {
      return each.cost + (taken.contains({each.view, child.class_id}) ? kSiblingCost : 0);
    });
    taken.emplace(best.view, child.class_id);
    child.parent = parents[best.view]->id;
  }
}

}  // namespace gsttorch
