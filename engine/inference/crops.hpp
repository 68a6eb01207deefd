// Chooses the objects that a second model looks at, and the order in which it does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/inference/crop_view.hpp"
#include "engine/labels/class_choice.hpp"

namespace gsttorch {

inline constexpr int kNoCropLimit = 0;
inline constexpr int kLargestMaxCrops = 100000;

// The objects are given by their index in the list that was planned.
struct CropPlan {
  std::vector<View> views;           // The most urgent come first, since overload drops a job's last regions.
  std::vector<std::size_t> parents;  // The object of each view.
  std::vector<std::size_t> skipped;  // The objects past the cap.
};

// It belongs to one stream and one thread. Under a cap or overload, the objects take turns from frame to frame.
class CropPlanner {
 public:
  struct Rules {
    ClassChoice within;
    CropStyle style;
    int max_crops = kNoCropLimit;
  };
  using Filter = std::function<bool(const Detection&)>;

  // `picture` is the view of the whole frame. An object is left out if it lies outside the picture, or if `is_due`
  // declines it.
  CropPlan plan(std::span<const Detection> objects, const View& picture, const Rules& rules, const Filter& is_due = {});

 private:
  struct Candidate {
    std::size_t object = 0;
    View view;
    std::uint64_t last_turn = 0;
    double place = 0;  // From 0 for the first of its kind towards 1 for the last.
  };

  void order(std::vector<Candidate>& candidates, std::span<const Detection> objects) const;
  void note_turns(const CropPlan& plan, std::span<const Detection> objects);

  std::uint64_t frames_ = 0;
  std::uint64_t tracked_turns_ = 0;
  std::size_t untracked_turns_ = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> last_turns_;  // For each track of the last frame that had any.
};

}  // namespace gsttorch
