// The part of the picture in which a detector looks.
#pragma once

#include <string_view>

#include "engine/core/view.hpp"

namespace gsttorch {

// Its edges are shares of the picture as a viewer sees it: cropped and upright.
class Region {
 public:
  Region() = default;
  // Reads "X,Y,WIDTH,HEIGHT". An empty text is the whole picture. Throws Error.
  explicit Region(std::string_view text);

  // The result has at least one pixel.
  View part_of(View picture) const;

 private:
  Box shares_{0, 0, 1, 1};
};

}  // namespace gsttorch
