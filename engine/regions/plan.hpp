// Chooses what a detector looks at in each frame: the picture or the crops of earlier objects, and the tiles of those.
#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "engine/inference/crops.hpp"
#include "engine/regions/region.hpp"
#include "engine/regions/tiling.hpp"

namespace gsttorch {

struct RegionRules {
  Region region;
  bool tiles = false;
  float tile_overlap = kDefaultTileOverlap;
  std::optional<CropPlanner::Rules> crops;  // Nothing unless the detector looks within earlier objects.
};

struct RegionPlan {
  // The picture, or one object's crop.
  struct Subject {
    Rect area;
    int parent = 0;  // The object's id.
  };
  struct Role {
    std::size_t subject = 0;
    bool is_tile = false;
  };

  std::vector<Subject> subjects;
  std::vector<View> views;  // In the order in which they should run.
  std::vector<Role> roles;  // One for each view.
  bool is_capped = false;   // Some objects are past max-crops.
};

// It belongs to one stream.
class RegionPlanner {
 public:
  // For the submitting thread. `area` is the rules' region of the frame. Throws Error.
  RegionPlan plan(const View& area, std::span<const Detection> objects, const RegionRules& rules, Size input);
  // For the submitting thread. What a new stream's first frame gets must not depend on the streams before it.
  void restart() { crops_ = {}; }
  // For the collecting thread. Later frames begin with the tiles that overload has dropped, so that each gets its turn.
  void note_progress(const RegionPlan& plan, std::size_t inferred);

 private:
  void add_tiles(RegionPlan& plan, const RegionRules& rules, Size input) const;

  CropPlanner crops_;
  std::atomic<std::size_t> first_tile_{0};
  std::atomic<bool> tile_leads_{false};  // The last frame had no time for any tile.
};

}  // namespace gsttorch
