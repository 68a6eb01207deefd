#pragma once

#include "cuda/letterbox.hpp"

namespace gsttorch::cuda {

// The part of letterbox() for antialiased and aligned regions. It fills the aligned ones if `warped` is set, or else
// the others, and leaves the rest of the batch alone.
void filter_regions(DevicePointer<const LetterboxRegion> regions, int count, bool warped, Interpolation interpolation,
                    const Normalisation& normalisation, const InputBatch& input, StreamHandle stream);

}  // namespace gsttorch::cuda
