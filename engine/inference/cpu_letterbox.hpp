#pragma once

#include "cuda/portable/sampling.hpp"

namespace gsttorch {

// Writes input_pixel() for every pixel of an input of `size`, channels interleaved: one vectorised pass that
// reads only the rows it needs. Thread-safe.
void letterbox_on_cpu(const HostFrame& frame, const Letterbox& letterbox, const Normalisation& normalisation, Size size,
                      HostPointer<float> input);

}  // namespace gsttorch
