// What a network's graph betrays of its family, and so of the pixels that it wants. This header needs none of
// LibTorch's.
#pragma once

#include "engine/compiler/network_graph.hpp"

namespace gsttorch {

class Program;

struct GraphTraits {
  // It starts by subtracting a mean that is below 1, as torchvision's detectors do. So it takes pixels from 0 to 1.
  bool normalises_unit_pixels = false;
  // It starts with a convolution, and weighs 16 bins for each side of a box, as Ultralytics' YOLOs do. Other families
  // have 17 bins, 8 or none.
  bool is_like_ultralytics = false;
  // It weighs 8 or 17 bins with a matrix product. YOLOv6 uses a convolution for that.
  bool is_like_damo_yolo = false;
  // It starts by reordering the channels and dividing by 255, as YOLOv6 does if it was exported --with-preprocess.
  bool converts_bgr_bytes = false;
  bool embeds_patches = false;  // As a vision transformer does.
  bool has_depthwise_layers = false;
  // It starts by subtracting a mean above 1, or by dividing by about 255. So it takes pixels from 0 to 255.
  bool normalises_bytes = false;
  bool ends_in_sigmoid = false;
  bool has_group_norm = false;
};

GraphTraits traits_of(const ir::Graph& graph);
// All are false for a program whose operators cannot be seen.
GraphTraits traits_of(const Program& program);

}  // namespace gsttorch
