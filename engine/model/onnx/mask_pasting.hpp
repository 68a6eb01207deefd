#pragma once

#include "engine/model/onnx/graph.hpp"

namespace gsttorch::onnx {

// torchvision's Mask R-CNN ends in a loop that pastes each small mask into a blank picture, at a cost that grows with
// the square of their number. This makes such a graph give the small masks instead, and leaves any other as it is.
void skip_mask_pasting(Graph& graph);

}  // namespace gsttorch::onnx
