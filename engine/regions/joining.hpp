// Makes one object of the pieces that several tiles saw.
#pragma once

#include <span>

#include "engine/core/detection.hpp"

namespace gsttorch {

struct ObjectPiece {
  const Detection* object = nullptr;
  Box window;  // What the model saw.
};

// The result has the first piece's class and confidence. Its box and its rotated box enclose those of the pieces, and
// its mask is their union. Each keypoint comes from the piece that saw it best.
Detection joined(std::span<const ObjectPiece> pieces);

}  // namespace gsttorch
