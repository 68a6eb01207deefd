#pragma once

#include "cuda/portable/paint.hpp"

namespace gsttorch::cuda {

// Computes the mean tile colours of each patch that is a mosaic. `colours` is indexed like `patches`.
void average_tiles(const DeviceFrame& frame, DevicePointer<const Patch> patches, int count,
                   DevicePointer<TileColours> colours, StreamHandle stream);

// Paints `count` patches, later ones over earlier ones, in one launch.
void paint(const DeviceFrame& frame, DevicePointer<const Patch> patches, int count,
           DevicePointer<const std::uint8_t> masks, DevicePointer<const TileColours> colours, StreamHandle stream);

}  // namespace gsttorch::cuda
