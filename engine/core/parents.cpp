#include "engine/core/parents.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <unordered_map>

namespace gsttorch {

void settle_parents(std::vector<Detection>& objects) {
  if (std::ranges::none_of(objects, [](const Detection& object) { return object.parent.has_value(); })) return;
  std::unordered_map<int, std::size_t> index_of(objects.size());
  for (std::size_t i = 0; i < objects.size(); ++i) index_of.emplace(objects[i].id, i);
  // Each walk goes up from one object, until it meets an object that an earlier walk has settled.
  const std::size_t unvisited = objects.size();
  std::vector<std::size_t> walk_of(objects.size(), unvisited);
  for (std::size_t walk = 0; walk < objects.size(); ++walk) {
    for (std::size_t at = walk; walk_of[at] == unvisited;) {
      walk_of[at] = walk;
      std::optional<int>& parent = objects[at].parent;
      const auto found = parent ? index_of.find(*parent) : index_of.end();
      if (found == index_of.end() || walk_of[found->second] == walk) {
        parent.reset();
      } else {
        at = found->second;
      }
    }
  }
}

}  // namespace gsttorch
