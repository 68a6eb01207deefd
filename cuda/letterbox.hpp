#pragma once

#include <span>

#include "cuda/portable/sampling.hpp"
#include "engine/core/precision.hpp"

namespace gsttorch::cuda {

struct LetterboxRegion {
  DeviceFrame frame;
  Letterbox letterbox;
};

// A model's input: images of `size`, one after another, with their three channels interleaved.
struct InputBatch {
  DevicePointer<void> data;
  Size size;
  Precision precision = Precision::fp32;
};

// Converts, resizes, pads and normalises regions of frames of any formats and sizes. It takes one launch, or two if
// only some are aligned. `regions` is the GPU's copy of `on_host`.
void letterbox(DevicePointer<const LetterboxRegion> regions, std::span<const LetterboxRegion> on_host,
               const Normalisation& normalisation, const InputBatch& input, StreamHandle stream,
               Interpolation interpolation = Interpolation::bilinear);

}  // namespace gsttorch::cuda
