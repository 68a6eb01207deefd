#pragma once

#include <cstdint>

#include "cuda/portable/arithmetic.hpp"

namespace gsttorch::cuda {

// Adds a bias to an NHWC tensor and applies the activation, in place and in one pass. LibTorch would make two passes.
void bias_activation(DevicePointer<HalfBits> values, std::int64_t pixels, int channels,
                     DevicePointer<const HalfBits> bias, Activation activation, StreamHandle stream);

}  // namespace gsttorch::cuda
