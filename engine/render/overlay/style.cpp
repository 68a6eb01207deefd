#include "engine/render/overlay/style.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/core/utf8.hpp"

namespace gsttorch {

OverlayParts parse_parts(std::string_view list) {
  struct Part {
    std::string_view name;
    std::string_view singular;
    bool OverlayParts::* field;
  };
  constexpr auto kParts = std::to_array<Part>({{"boxes", "box", &OverlayParts::boxes},
                                               {"masks", "mask", &OverlayParts::masks},
                                               {"keypoints", "keypoint", &OverlayParts::keypoints},
                                               {"skeletons", "skeleton", &OverlayParts::keypoints},
                                               {"labels", "label", &OverlayParts::labels},
                                               {"attributes", "attribute", &OverlayParts::attributes},
                                               {"trails", "trail", &OverlayParts::trails},
                                               {"zones", "zone", &OverlayParts::zones}});
  // GStreamer's own flags are joined by plus signs.
  std::string plain = lower_case(list);
  std::ranges::replace_if(plain, [](char letter) { return letter == '+' || letter == ';' || letter == ' '; }, ',');
  std::vector<std::string> names = split(plain, ',');
  std::erase(names, "");
  OverlayParts parts;
  for (const Part& part : kParts) parts.*part.field = names.empty();
  for (const std::string& name : names) {
    bool is_known = false;
    for (const Part& part : kParts) {
      if (name != part.name && name != part.singular && name != "all") continue;
      parts.*part.field = true;
      is_known = true;
    }
    if (is_known) continue;
    throw Error(Error::Kind::bad_setting,
                concat("draw= has no part \"", as_utf8(name),
                       "\". Choose among boxes, masks, keypoints, labels, attributes, trails and zones."));
  }
  return parts;
}

}  // namespace gsttorch
