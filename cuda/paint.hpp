#pragma once

#include "cuda/portable/paint.hpp"

namespace gsttorch::cuda {

// The bins in which something is painted. Their entries are indices of figures, or of patches.
struct BinList {
  DevicePointer<const Bin> bins;
  int count = 0;
  DevicePointer<const int> entries;
};

// Computes the mean tile colours of each patch that is a mosaic. `colours` is indexed like `patches`.
void average_tiles(const DeviceFrame& frame, DevicePointer<const Patch> patches, int count,
                   DevicePointer<TileColours> colours, StreamHandle stream);

// Each of these paints in one launch, later entries over earlier ones. `data` points to device memory.
void paint(const DeviceFrame& frame, DevicePointer<const Figure> figures, const BinList& bins, const PaintData& data,
           StreamHandle stream);
void paint(const DeviceFrame& frame, DevicePointer<const Patch> patches, const BinList& bins, const PaintData& data,
           DevicePointer<const TileColours> colours, StreamHandle stream);

}  // namespace gsttorch::cuda
