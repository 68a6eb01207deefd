#include "apps/dataset/class_names.hpp"

#include <cstddef>
#include <set>
#include <utility>

#include "apps/common/console.hpp"
#include "apps/dataset/labelled_frame.hpp"
#include "engine/core/text.hpp"

namespace gsttorch::app {

std::vector<std::string> dataset_class_names(const std::vector<std::string>& of_model,
                                             const std::vector<LabelledInput>& inputs, const LabelScheme& scheme) {
  std::vector<std::string> names = of_model;
  if (names.empty()) names.emplace_back();
  for (const LabelledInput& input : inputs) {
    read_labelled_frames(input.lines, [&](const LabelledFrame& frame) {
      for (const LabelledObject& object : frame.objects) {
        const int id = scheme.class_id(object);
        if (std::cmp_greater_equal(id, names.size())) names.resize(std::size_t{1} + id);
        names.at(id) = object.label;
      }
    });
  }
  std::set<std::string> taken;
  for (std::size_t id = 0; id < names.size(); ++id) {
    std::string name = trim_spaces(printable(names[id]));
    if (name.empty()) name = concat(id);
    while (!taken.insert(name).second) name += concat('_', id);
    names[id] = name;
  }
  return names;
}

}  // namespace gsttorch::app
