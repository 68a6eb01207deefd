#include "engine/regions/plan.hpp"

#include <algorithm>
#include <utility>

namespace gsttorch {

RegionPlan RegionPlanner::plan(const View& area, std::span<const Detection> objects, const RegionRules& rules,
                               Size input) {
  RegionPlan plan;
  if (rules.crops) {
    CropPlanner::Rules crop_rules = *rules.crops;
    crop_rules.style.input = input;
    CropPlan crops = crops_.plan(objects, area, crop_rules);
    plan.is_capped = !crops.skipped.empty();
    plan.views = std::move(crops.views);
    plan.subjects.reserve(plan.views.size());
    for (std::size_t i = 0; i < plan.views.size(); ++i)
      plan.subjects.push_back({plan.views[i].area, objects[crops.parents[i]].id});
  } else {
    plan.views = {area};
    plan.subjects = {{area.area}};
  }
  plan.roles.resize(plan.views.size());
  for (std::size_t i = 0; i < plan.roles.size(); ++i) plan.roles[i].subject = i;
  if (rules.tiles) add_tiles(plan, rules, input);
  return plan;
}

// An aligned crop is tiled as it lies in the frame. The crops whose tiles are past the limit are left out altogether.
void RegionPlanner::add_tiles(RegionPlan& plan, const RegionRules& rules, Size input) const {
  std::vector<View> tiles;
  std::vector<RegionPlan::Role> roles;
  std::size_t subjects = 0;
  for (; subjects < plan.subjects.size(); ++subjects) {
    const std::vector<View> more = tiles_of(plan.views[subjects], input, rules.tile_overlap);
    if (tiles.size() + more.size() > kMaxTiles) break;
    tiles.insert(tiles.end(), more.begin(), more.end());
    roles.resize(tiles.size(), {subjects, true});
  }
  if (tiles.empty()) return;
  plan.subjects.resize(subjects);
  const auto first = static_cast<std::ptrdiff_t>(first_tile_ % tiles.size());
  const bool tile_leads = tile_leads_;
  const auto append = [&](auto& all, auto& of_tiles) {
    all.resize(subjects);
    std::ranges::rotate(of_tiles, of_tiles.begin() + first);
    const auto first_tile = all.insert(all.end(), of_tiles.begin(), of_tiles.end());
    if (tile_leads) std::rotate(all.begin(), first_tile, first_tile + 1);
  };
  append(plan.views, tiles);
  append(plan.roles, roles);
}

void RegionPlanner::note_progress(const RegionPlan& plan, std::size_t inferred) {
  if (inferred == 0) return;
  const auto tiles = std::ranges::count_if(std::span(plan.roles).first(inferred), &RegionPlan::Role::is_tile);
  const bool is_complete = inferred == plan.roles.size();
  if (!is_complete) first_tile_ += static_cast<std::size_t>(tiles);
  tile_leads_ = !is_complete && tiles == 0;
}

}  // namespace gsttorch
