// Which of a frame's objects was found in the crop of which.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

// Objects are named by their places in the list, and not by their ids.
class Family {
 public:
  static constexpr int kNone = -1;

  Family() = default;
  explicit Family(std::span<const Detection> objects) {
    if (std::ranges::none_of(objects, [](const Detection& object) { return object.parent.has_value(); })) return;
    std::unordered_map<int, int> places;
    for (int i = 0; i < std::ssize(objects); ++i) places.emplace(objects[i].id, i);
    std::vector<int> parents(objects.size(), kNone);
    for (int i = 0; i < std::ssize(objects); ++i) {
      const std::optional<int>& parent = objects[i].parent;
      if (const auto found = parent ? places.find(*parent) : places.end(); found != places.end()) {
        parents[i] = found->second;
      }
    }
    members_.resize(objects.size());
    for (int i = 0; i < std::ssize(objects); ++i) {
      int depth = 0;
      for (int up = parents[i]; up != kNone && depth <= kMaxDepth; up = parents[up]) ++depth;
      if (depth <= kMaxDepth) members_[i] = {parents[i], depth};
      generations_ = std::max(generations_, members_[i].depth + 1);
    }
  }

  int parent_of(int object) const { return members_.empty() ? kNone : members_[object].parent; }
  // The number of its ancestors.
  int depth_of(int object) const { return members_.empty() ? 0 : members_[object].depth; }
  int generations() const { return generations_; }

 private:
  // An application's edits may make a ring of parents. Its members then have none.
  static constexpr int kMaxDepth = 8;

  struct Member {
    int parent = kNone;
    int depth = 0;
  };

  std::vector<Member> members_;  // Empty if no object has a parent.
  int generations_ = 1;
};

}  // namespace gsttorch
